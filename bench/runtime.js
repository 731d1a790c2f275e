// A running job: Ctrl-C, output, stdin and the daemon's memory.

import { execFileSync } from 'node:child_process';
import { wrapped } from './compare.js';
import { launchers } from './launch.js';
import { SLEEPER, whileRunning } from './running-job.js';

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

export default async function ({ compare, cluster: startCluster, scratch }) {
  const cluster = startCluster(32);
  const sleepers = (hosts) => launchers(cluster, hosts, 1, SLEEPER);

  const resident = `ssh node1 'ps -eo rss=,comm=' | awk '$2 ~ /orted|shepherd|prted|hydra/ { sum += $1 } END { print sum / 1024 }'; kill $job; wait $job`;
  await compare(
    "A leaf daemon's resident memory, with its shepherds",
    mapValues(sleepers(1), (argv) => whileRunning(cluster, argv, 1, resident)),
    { runs: 3, unit: 'MiB' },
  );

  const interrupt =
    'start=${EPOCHREALTIME/./}; kill -INT $job; wait $job; echo $((${EPOCHREALTIME/./} - start))e-3';
  await compare(
    'Ctrl-C to exit, on 8 hosts',
    mapValues(sleepers(8), (argv) => whileRunning(cluster, argv, 8, interrupt)),
  );

  const text = `${scratch}/text`;
  execFileSync('sh', [
    '-c',
    'yes "a line of output, of about the length that a simulation prints" | head -c 100000000 >"$0"',
    text,
  ]);
  const counted = (argv) => wrapped(argv, 'set -o pipefail; [ $("$@" | wc -c) = 400000000 ]');
  const { Hydra, ...throughPtys } = mapValues(launchers(cluster, 4, 1, ['cat', text]), counted);
  await compare('400 MB of output from 4 hosts, through ptys', throughPtys, { runs: 3 });
  await compare('400 MB of output from 4 hosts, through pipes', {
    'orte-ts --no-pty': counted(launchers(cluster, 4, 1, ['cat', text], ['--no-pty'])['orte-ts']),
    Hydra,
  });

  for (const bytes of [1000, 100_000_000]) {
    const fed = (argv) =>
      wrapped(argv, `[ $(head -c ${bytes} ${text} | timeout -s KILL 20 "$@") = ${bytes} ]`);
    await compare(
      `${bytes} bytes of stdin to a rank on another host`,
      mapValues(launchers(cluster, 1, 1, ['wc', '-c']), fed),
      { runs: 3 },
    );
  }
}
