// A current OpenSSH, from conda-forge. Its sshd refuses an address that fails to log in, or hangs up first.

import { expect } from 'chai';
import { mkdirSync, readFileSync } from 'node:fs';
import { installPrefix } from '../interop/libraries.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { expectFailure, expectLines, oneOnEach, useHosts } from './hosts.js';

describe('with an sshd that has PerSourcePenalties', () => {
  needs('conda');
  const cluster = useCluster(2);
  const hosts = useHosts(cluster);
  let prefix;

  before(function () {
    this.timeout(600_000);
    prefix = installPrefix('openssh', ['openssh']);
    // Its sshd runs its unprivileged part in here.
    mkdirSync('/var/empty', { recursive: true });
  });

  const currentSshd = (host, settings) => hosts.sshd(host, settings, `${prefix}/bin/sshd`);
  const penaltiesIn = (log) => log().match(/srclimit_penalise: .*(penalty of|activating)/g) ?? [];
  const hostname = (names, env) =>
    cluster.mpirun([...oneOnEach(names), '--mca', 'plm_rsh_args', '-p 2222', 'hostname'], { env });
  async function launchOften(env) {
    for (let launch = 0; launch < 4; launch++) expectLines(await hostname('node1', env), ['node1']);
  }

  /** An ssh that has a way in which our keys do not open, as a ticket or a host's key would be. */
  function sshWithAnotherWayIn() {
    const { path, line } = hosts.newKey('hidden');
    hosts.write(`${cluster.home}/.ssh/authorized_keys`, line);
    hosts.script('ssh', `exec /usr/bin/ssh -i ${path} "$@"`);
    return { PATH: `${hosts.scratch}:${process.env.PATH}` };
  }

  it('earns none with the built-in client', async () => {
    const log = await currentSshd('node1');
    await launchOften();
    expect([penaltiesIn(log), /software version ssh2js/.test(log())]).to.eql([[], true]);
  });

  for (const [what, config, variables] of [
    ['host-based login', 'HostbasedAuthentication yes', {}],
    ['Kerberos', 'GSSAPIAuthentication yes', { KRB5CCNAME: 'KCM:' }],
  ])
    it(`earns none under ${what}, with a key that opens nothing`, async () => {
      const log = await currentSshd('node1');
      hosts.sshConfig(config);
      await launchOften({ ...sshWithAnotherWayIn(), ...variables });
      expect(penaltiesIn(log)).to.eql([]);
    });

  it('earns one where nothing shows that our keys will fail, and remembers that for hosts like it', async () => {
    const logs = [await currentSshd('node1'), await currentSshd('node2')];
    const env = sshWithAnotherWayIn();
    await launchOften(env);
    expectLines(await hostname('node2', env), ['node2']);
    expect(logs.map((log) => penaltiesIn(log).length)).to.eql([1, 0]);

    hosts.append(`${cluster.home}/.ssh/authorized_keys`, readFileSync(`${cluster.home}/.ssh/id_ed25519.pub`));
    expectLines(await hostname('node2', env), ['node2']);
    expect(logs[1]()).to.include('software version ssh2js');
  });

  it('earns none where host keys are accepted and cannot be recorded', async () => {
    const log = await currentSshd('node1');
    hosts.sshConfig('StrictHostKeyChecking no\nUserKnownHostsFile /proc/none/known_hosts');
    await launchOften();
    expect(penaltiesIn(log)).to.eql([]);
  });

  it('earns none on the good hosts of a list with a dead one', async () => {
    const log = await currentSshd('node1');
    for (let launch = 0; launch < 4; launch++)
      expectFailure(await hostname('node1,node2,gone'), /on gone/, /on node2/);
    expect(penaltiesIn(log)).to.eql([]);
  });

  it('names the setting when sshd refuses us', async () => {
    await currentSshd('node1', 'PerSourcePenalties noauth:60');
    await hosts.must('head', [
      'bash',
      '-c',
      'exec 3<>/dev/tcp/node1/2222; read -r <&3; exec 3<&-; sleep 0.5',
    ]);
    expectFailure(await hostname('node1'), /on node1/, /PerSourcePenalties/);
    expectFailure(
      await hostname('node1', { OMPI_MCA_plm_rsh_agent: 'ssh' }),
      /on node1/,
      /PerSourcePenalties/,
    );
  });

  it("asks FreeIPA's command for a host's keys, and believes nothing else", async () => {
    const log = await currentSshd('node1');
    hosts.knownHosts('');
    const printing = (line) => hosts.script('keys', `echo "$1" '${line.trim()}'`);
    hosts.sshConfig(`Match exec true\n KnownHostsCommand ${printing(hosts.hostKeyLine())} %H`);
    expectLines(await hostname('node1'), ['node1']);
    expect(log()).to.include('software version ssh2js');
    printing(hosts.newKey('other').line);
    expectFailure(await hostname('node1'), /host key has changed, and is not the one at KnownHostsCommand:1/);
  });
});
