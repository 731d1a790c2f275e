// From a fault to running again, beside torchrun; and from a death to the survivors' notice under ULFM, beside Open MPI 5.

import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { compile, installLibrary, installPrefix } from '../test/interop/libraries.js';
import { eventually, MPIRUN, ROOT } from '../test/support/run.js';

const HOSTS = 4;
const PATIENCE_MS = 180_000;

/** It imports no torch, so what is timed is the launcher. */
const TRIVIAL = `import os, socket, time
print("up", socket.gethostname(), os.getpid(), os.getppid(), time.time() * 1000, flush=True)
time.sleep(600)
`;

const recordsIn = (jobs, word) =>
  jobs
    .flatMap(({ stdout }) => stdout.split('\n').slice(0, -1))
    .map((line) => line.split(' '))
    .filter(([first]) => first === word);

/** Kills a process, and gives the time at which that was done. */
async function kill(cluster, host, pid) {
  const { stdout } = await cluster.run(host, ['bash', '-c', `echo \${EPOCHREALTIME/./}; kill -KILL ${pid}`]);
  return Number(stdout) / 1000;
}

async function daemonAbove(cluster, host, shepherd) {
  const script = 'root=$(ps -o ppid= -p $0); pgrep -P $(ps -o ppid= -p $root) | grep -vw $root';
  return Number((await cluster.run(host, ['sh', '-c', script, shepherd])).stdout);
}

export default async function ({ compare, cluster: startCluster, scratch }) {
  const cluster = startCluster(HOSTS + 1);
  const python = `${installPrefix('pytorch', ['pytorch-cpu=*=cpu_generic*'])}/bin/python`;
  const program = `${scratch}/trivial.py`;
  writeFileSync(program, TRIVIAL);

  /** Ends all that runs in the cluster. */
  async function renew(jobs) {
    cluster.down();
    await Promise.all(jobs.map(({ done }) => done));
    cluster.up();
  }

  /** `startJobs` gives the commands that it started. `victimOf` gives the pid to kill, from a rank's and its parent's. */
  const recovery = (startJobs, victimOf) => async () => {
    const jobs = startJobs();
    try {
      const upCount = (count) =>
        eventually(() => recordsIn(jobs, 'up').length >= count, 'the ranks', PATIENCE_MS);
      await upCount(HOSTS);
      // A spare's launcher has time to get ready.
      await sleep(3000);
      const [, host, pid, parent] = recordsIn(jobs, 'up').findLast(([, name]) => name !== 'node1');
      const struck = await kill(cluster, host, await victimOf(host, pid, parent));
      await upCount(2 * HOSTS);
      return Math.max(...recordsIn(jobs, 'up').map((record) => Number(record[4]))) - struck;
    } finally {
      await renew(jobs);
    }
  };

  const long = { timeout: 2 * PATIENCE_MS };
  const ours = () => [
    cluster.start(
      'head',
      [
        MPIRUN,
        '-H',
        `node[1-${HOSTS + 1}]:1`,
        '-np',
        `${HOSTS}`,
        '--torch-env',
        '--max-restarts',
        '3',
        python,
        program,
      ],
      long,
    ),
  ];
  // With its shared store, torchrun does not finish the rendezvous that a spare joins.
  const agent = [
    'env',
    'TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1',
    python,
    '-m',
    'torch.distributed.run',
    `--nnodes=${HOSTS}`,
    '--nproc-per-node=1',
    '--max-restarts=3',
  ];
  const rendezvous = ['--rdzv-backend=c10d', '--rdzv-endpoint=node1:29400', '--rdzv-id=bench'];
  const torchrun = (count) => () =>
    cluster.nodes
      .slice(0, count)
      .map((node) => cluster.start(node, [...agent, ...rendezvous, program], long));

  const rank = (_host, pid) => pid;
  await compare(
    `From a killed rank to ${HOSTS} ranks running again`,
    { 'orte-ts': recovery(ours, rank), torchrun: recovery(torchrun(HOSTS), rank) },
    { runs: 3 },
  );

  // torchrun leaves the workers of a killed agent running.
  const agentAndRank = (_host, pid, parent) => `${parent} ${pid}`;
  const withSpare = () => {
    const jobs = torchrun(HOSTS)();
    const startSpare = () =>
      jobs.push(cluster.start(cluster.nodes.at(-1), [...agent, ...rendezvous, program], long));
    // Started at once, it might take the place of the agent that holds the rendezvous.
    void eventually(() => recordsIn(jobs, 'up').length > 0, 'a rank', PATIENCE_MS).then(startSpare, () => {});
    return jobs;
  };
  await compare(
    `From a killed daemon to ${HOSTS} ranks running again, with a spare host`,
    {
      'orte-ts': recovery(ours, (host, _pid, shepherd) => daemonAbove(cluster, host, shepherd)),
      torchrun: recovery(withSpare, agentAndRank),
    },
    { runs: 3 },
  );

  const openmpi5 = installLibrary('openmpi5');
  const ulfm = compile(openmpi5, `${ROOT}/test/recovery/ulfm.c`, `${scratch}/ulfm`);
  const notice = (launcher) => async () => {
    const line = [
      launcher,
      '--with-ft',
      'ulfm',
      '--bind-to',
      'none',
      '-H',
      'node1:2,node2:2',
      '-np',
      '4',
      ulfm,
      '0',
    ];
    const job = cluster.start('head', line, {
      env: { OMPI_ALLOW_RUN_AS_ROOT: 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1 },
    });
    try {
      await job.printed('^up ', 4);
      const [, , host, pid] = recordsIn([job], 'up').find(([, number]) => number === '3');
      const struck = await kill(cluster, host, pid);
      await job.printed('^noticed .*\\n', 3);
      return Math.max(...recordsIn([job], 'noticed').map(([, time]) => Number(time))) - struck;
    } finally {
      await renew([job]);
    }
  };
  await compare("From a killed rank to the last survivor's notice under ULFM, on 2 hosts x 2", {
    'orte-ts': notice(MPIRUN),
    'Open MPI 5': notice(openmpi5.launcher),
  });
}
