// Hosts that are unknown, refuse, stay silent, drop connections or are still starting.

import { expect } from 'chai';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import { eventually, MPIRUN, ROOT } from '../support/run.js';
import { expectFailure, expectLines, oneOnEach, useHosts } from './hosts.js';

const SILENT = `(socket) => { socket.on('error', () => {}).resume(); console.log('accepted'); }`;
const RELAY = `socket.on('error', () => {}).pipe(net.connect(22, '127.0.0.1').on('error', () => {})).pipe(socket)`;

describe('hosts that cannot be reached', () => {
  const cluster = useCluster(2);
  const hosts = useHosts(cluster);
  beforeEach(() => hosts.sshConfig('Host node2\n  Port 2200'));

  /** Starts mpirun, and returns it with a way to signal it. */
  async function startMpirun(args) {
    const job = cluster.start('head', ['sh', '-c', 'echo $$; exec "$@"', 'sh', MPIRUN, ...args]);
    await job.printed('^\\d+$');
    const pid = parseInt(job.stdout);
    return { job, signal: (name) => hosts.must('head', ['sh', '-c', `kill -${name} ${pid}`]) };
  }

  for (const options of [[], ['--mca', 'plm_rsh_agent', 'ssh']]) {
    describe(options.length > 0 ? "with the system's ssh" : 'with the built-in client', () => {
      const args = (names, ...more) => [...oneOnEach(names), ...options, ...more, 'hostname'];

      it('names a host that is unknown, or refuses', async () => {
        expectFailure(await cluster.mpirun(args('node1,nosuch')), /on nosuch/, /could not resolve/i);
        expectFailure(
          await cluster.mpirun(args('node1,node2')),
          /on node2/,
          /port 2200: connection refused/i,
        );
      });

      it('names every bad host in one report, also those that a bad host was to launch', async () => {
        const result = await cluster.mpirun(
          args('gone1,node2,gone2,node1,gone3', '--mca', 'routed_radix', '1'),
        );
        expectFailure(
          result,
          /^mpirun: could not start a daemon on gone1: [^]*^ {2}gone\[2-3\] failed in the same way$/m,
          /^ {2}could not start a daemon on node2: [^]*refused/im,
          /--skip-dead-hosts would go on with the 1 host that answered/,
        );
      });

      it('gives up on a host that accepts and stays silent', async () => {
        await hosts.serve('node2', 2200, SILENT);
        const result = await cluster.mpirun(args('node2', '--mca', 'plm_launch_timeout', '1'));
        expectFailure(result, /on node2/, /no answer for 1 s/, /plm_launch_timeout/);
      });

      it('tries again after a drop before authentication', async () => {
        await hosts.serve(
          'node2',
          2200,
          `(socket) => (globalThis.seen = (globalThis.seen ?? 0) + 1) < 3 ? socket.destroy() : ${RELAY}`,
        );
        expectLines(await cluster.mpirun(args('node1,node2')), ['node1', 'node2']);
      });

      it('leaves nothing when it is interrupted or killed while connecting', async () => {
        const server = await hosts.serve('node2', 2200, SILENT);
        for (const [index, name] of ['INT', 'KILL'].entries()) {
          const { job, signal } = await startMpirun(
            args('node1,node2', '--mca', 'plm_launch_timeout', '600'),
          );
          await server.printed('accepted', index + 1);
          await signal(name);
          const { status, signal: killedBy } = await job.done;
          expect(killedBy ?? status).to.be.oneOf([130, `SIG${name}`]);
        }
      });
    });
  }

  it('does not keep the report waiting for a host that is silent', async () => {
    await hosts.serve('node2', 2200, SILENT);
    const result = await cluster.mpirun([
      ...oneOnEach('node2,gone'),
      '--mca',
      'plm_launch_timeout',
      '600',
      'true',
    ]);
    expectFailure(result, /on gone/, /no answer yet from node2 \(waiting for sshd/);
  });

  describe('with --skip-dead-hosts', () => {
    const skipping = (...args) => cluster.mpirun(['--skip-dead-hosts', ...args, 'hostname']);

    it('goes on without them, and says which and why', async () => {
      const { status, lines, stderr } = await skipping(
        '-H',
        'gone:2,node2:2,node1:2,head:1',
        '--mca',
        'routed_radix',
        '1',
      );
      expect([status, lines]).to.eql([0, ['head', 'node1', 'node1']]);
      expect(stderr).to.match(/^mpirun: going on without gone,node2\n.*could not resolve[^]*refused/);
    });

    it('refuses a job that no longer fits, or whose rankfile needs such a host', async () => {
      expectFailure(
        await skipping('-H', 'gone:2,node1:2', '-np', '3'),
        /without gone/,
        /not enough slots for 3/,
      );
      expectFailure(await skipping('-H', 'gone,node2'), /no host is left/);
      const rankfile = hosts.write(`${hosts.scratch}/ranks`, 'rank 0=node1 slot=0\nrank 1=gone slot=0\n');
      expectFailure(await skipping('--rankfile', rankfile), /names gone, which has no daemon/);
    });

    it('starts a DVM on the rest', async () => {
      const script = `"$0" start -H gone:1,node1:1 --skip-dead-hosts && "$1" --dvm hostname; "$0" stop`;
      const { stdout, stderr } = await cluster.run('head', [
        'sh',
        '-c',
        script,
        `${ROOT}/bin/orte-dvm`,
        MPIRUN,
      ]);
      expect(stdout).to.match(/ready on 1 host .*\nnode1\n$/);
      expect(stderr).to.match(/^orte-dvm: going on without gone\n/);
    });
  });

  it('gives up on a host that drops every connection', async () => {
    await hosts.serve('node2', 2200, '(socket) => socket.destroy()');
    expectFailure(
      await cluster.mpirun([...oneOnEach('node2'), 'hostname']),
      /on node2/,
      /before authentication/,
    );
  });

  it('does not hold the time that it was stopped against a host', async () => {
    const late = `(socket) => { console.log('accepted', process.pid); process.once('SIGUSR2', () => ${RELAY}); }`;
    const server = await hosts.serve('node2', 2200, late);
    const { job, signal } = await startMpirun([
      ...oneOnEach('node2'),
      '--mca',
      'plm_launch_timeout',
      '4',
      'hostname',
    ]);
    await server.printed('accepted');
    await signal('STOP');
    await sleep(4100);
    await hosts.must('node2', ['sh', '-c', `kill -USR2 ${/\d+/.exec(server.stdout)}`]);
    await signal('CONT');
    // nsenter stops when its child does.
    job.child.kill('SIGCONT');
    expect(await job.done).to.include({ status: 0, stderr: '' });
  });

  it('waits for hosts that are still starting, when asked to', async () => {
    const tracing = ['--mca', 'plm_base_verbose', '1'];
    const job = cluster.start('head', [
      'sh',
      '-c',
      '"$@" 2>&1',
      'sh',
      MPIRUN,
      ...oneOnEach('late,node2'),
      '--wait-for-hosts',
      '50',
      ...tracing,
      'hostname',
    ]);
    await job.printed('late: trying again.*could not resolve');
    await job.printed('node2: trying again.*refused');
    hosts.append(`${cluster.home}/.ssh/known_hosts`, `late ${hosts.hostKeyLine()}`);
    hosts.append(`${hosts.base}/etc_hosts`, '10.77.1.1 late\n');
    await hosts.serve('node2', 2200, `(socket) => ${RELAY}`);
    const { status, lines } = await job.done;
    expect(lines).to.include.members(['node1', 'node2']);
    expect(status).to.equal(0);
    expectFailure(
      await cluster.mpirun([...oneOnEach('never'), '--wait-for-hosts', '0.5', 'hostname']),
      /could not resolve never/,
      /tried for 0.5 s/,
    );
  });

  it("honours ConnectionAttempts for a name that does not resolve yet, as Kubeflow's operator sets it", async () => {
    hosts.sshConfig('StrictHostKeyChecking no\nUserKnownHostsFile /dev/null');
    const env = {
      OMPI_MCA_orte_default_hostfile: hosts.write(`${hosts.scratch}/hostfile`, 'pod slots=1\n'),
      OMPI_MCA_orte_keep_fqdn_hostnames: 'true',
      OMPI_MCA_orte_set_default_slots: '1',
      OMPI_MCA_plm_rsh_args: '-o ConnectionAttempts=30',
    };
    const job = cluster.start('head', [MPIRUN, '--mca', 'plm_base_verbose', '5', 'hostname'], { env });
    await eventually(() => job.stderr.split('pod: looking up').length > 2, 'a second look');
    hosts.append(`${hosts.base}/etc_hosts`, '10.77.1.1 pod\n');
    expect(await job.done).to.include({ status: 0, stdout: 'node1\n' });
  });

  it('does not wait again for a host that a daemon has waited for', async () => {
    const options = '--mca routed_radix 1 --mca plm_base_verbose 1 --wait-for-hosts 2'.split(' ');
    const { stderr } = await cluster.mpirun([...oneOnEach('node1,never'), ...options, 'hostname']);
    expect(stderr).to.match(/^\[node1:.*never: trying again/m);
    expect(stderr).not.to.match(/^\[head:.*never: trying again/m);
    expect(stderr).to.match(/^mpirun: could not start a daemon on never/m);
  });
});
