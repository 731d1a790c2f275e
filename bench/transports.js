// TypeScript ranks beside mpi4py and C on Open MPI, and over verbs beside perftest in one emulated guest.

import { compile, installLibrary } from '../test/interop/libraries.js';
import { Guest } from '../test/rank/support/guest.js';
import { mca, NODE } from '../test/rank/support/jobs.js';
import { install } from '../test/support/needs.js';
import { MPIRUN, ROOT, run } from '../test/support/run.js';
import { failureOf } from './compare.js';

const PROGRAM = `${ROOT}/bench/transports/messages`;
const MIB = 2 ** 20;

const TRANSPORTS = [
  { title: 'shared memory', btl: 'vader,self', batches: ['10000', '50'] },
  { title: 'TCP', btl: 'tcp,self', batches: ['500', '50'] },
];

const latency = { unit: 'µs', convert: (microseconds) => microseconds };
const bandwidth = { unit: 'MB/s', higherIsBetter: true, convert: (microseconds) => MIB / microseconds };

const MEASURES = [
  ['ping-short', 'one-way latency of 1 byte', latency],
  ['ping-long', 'ping-pong bandwidth at 1 MiB', bandwidth],
  ['awaited-short', 'latency, awaited (the peers poll in MPI_Wait)', latency],
  ['awaited-long', 'bandwidth, awaited', bandwidth],
  ['barrier', 'barrier', latency],
  ...['bcast', 'allreduce', 'allgatherv'].flatMap((name) => [
    [`${name}-short`, `${name} of 8 bytes`, latency],
    [`${name}-long`, `${name} of 1 MiB`, latency],
  ]),
];

function figureIn({ status, stdout, stderr }, pattern) {
  const found = status === 0 && pattern.exec(stdout);
  if (!found) throw failureOf({ status, stderr });
  return Number(found[1]);
}

const ourFigure = (result, name) => figureIn(result, new RegExp(`^${name} (\\S+)`, 'm'));

async function onThisHost(compare, scratch) {
  const [debian, latest] = ['openmpi41', 'openmpi5'].map(installLibrary);
  compile(debian, `${PROGRAM}.c`, `${scratch}/messages`);
  const theirs = ({ launcher }) => [launcher, '--allow-run-as-root', ...mca({ pml: 'ob1' })];
  const contenders = [
    ['orte-ts', [MPIRUN], [NODE, `${PROGRAM}.js`]],
    [`mpi4py on ${debian.title}`, theirs(debian), [debian.python, `${PROGRAM}.py`]],
    [`mpi4py on ${latest.title}`, theirs(latest), [latest.python, `${PROGRAM}.py`]],
    [`C on ${debian.title}`, theirs(debian), [`${scratch}/messages`]],
  ];
  for (const { title, btl, batches } of TRANSPORTS) {
    // One job takes every measure, so each comparison after the first reads the same jobs again.
    const jobs = contenders.map(() => []);
    for (const [measure, what, { convert, ...options }] of MEASURES) {
      const readers = contenders.map(([name, launcher, program], index) => {
        const argv = [
          ...launcher,
          '-np',
          '2',
          '--bind-to',
          'core',
          ...mca({ btl, btl_tcp_if_include: 'lo' }),
          ...program,
          ...batches,
        ];
        let turn = 0;
        return [name, async () => convert(ourFigure(await (jobs[index][turn++] ??= run(argv)), measure))];
      });
      await compare(`2 ranks, ${title}: ${what}`, Object.fromEntries(readers), { runs: 3, ...options });
    }
  }
}

async function inGuest(compare) {
  install(['perftest']);
  const guest = await Guest.boot();
  const ours = async (measure) => {
    const params = mca({ btl: 'openib,self', btl_openib_if_include: 'rxe0' });
    return ourFigure(
      await guest.run([MPIRUN, '-np', '2', ...params, NODE, `${PROGRAM}.js`, '500', '1', measure]),
      measure,
    );
  };
  /** `column` counts from the message size, in the client's line of results. */
  const perftest = async (tool, size, rounds, column) => {
    const command = `${tool} -d rxe0 -x 1 -F -s ${size} -n ${rounds}`;
    const result = await guest.run(['sh', '-c', `${command} >/dev/null & sleep 2; ${command} 10.77.0.1`]);
    return figureIn(result, new RegExp(`^ *${size}(?:\\s+\\S+){${column - 1}}\\s+(\\S+)`, 'm'));
  };
  try {
    await compare(
      'Soft-RoCE in QEMU, one rail: one-way latency of 1 byte',
      { 'orte-ts': () => ours('ping-short'), ib_send_lat: () => perftest('ib_send_lat', 1, 5000, 5) },
      { runs: 3, ...latency },
    );
    await compare(
      'Soft-RoCE in QEMU, one rail: bandwidth at 1 MiB',
      {
        'orte-ts': async () => bandwidth.convert(await ours('ping-long')),
        // It counts in MiB/s.
        ib_write_bw: async () => ((await perftest('ib_write_bw', MIB, 50, 3)) * MIB) / 1e6,
      },
      { runs: 3, ...bandwidth },
    );
  } finally {
    await guest.stop();
  }
}

export default async function ({ compare, scratch }) {
  await onThisHost(compare, scratch);
  await inGuest(compare);
}
