// What each option costs, beside the same job without it, on a small job and a large one.

import { mkdirSync, writeFileSync } from 'node:fs';
import { hostList } from '../test/support/job.js';
import { MPIRUN, ROOT } from '../test/support/run.js';
import { installPeers, orteDvm } from './launch.js';

const HOSTS = 4;
const SWEEP_JOBS = 50;

const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** As a login with many modules has. */
function largeEnvironment(scratch) {
  const folders = numbered(40, (index) => `${scratch}/module${index}/bin`).join(':');
  const variables = numbered(500, (index) => [`MODULE_${index}_ROOT`, `${scratch}/module${index}`]);
  return { ...Object.fromEntries(variables), PATH: `${folders}:/usr/bin:/bin` };
}

async function benchOptions({ compare, scratch }, cluster, hosts, perHost) {
  const job = (options, env) =>
    cluster.on('head', [MPIRUN, ...hostList(cluster, hosts, perHost), ...options, 'hostname'], env);
  const parts = numbered(hosts * perHost - 1, () => ['-np', '1', 'hostname', ':']).flat();
  await compare(`hostname as ${hosts * perHost} ranks on ${hosts} hosts`, {
    'no option': job([]),
    '500 variables, and 40 folders in PATH': job([], largeEnvironment(scratch)),
    'a part of the line for each rank': job([...parts, '-np', '1']),
    '--stats --report-file': job(['--stats', '--report-file', `${scratch}/report`]),
    '--json': job(['--json']),
    '--torch-env': job(['--torch-env']),
    '--max-restarts --stall-timeout': job(['--max-restarts', '3', '--stall-timeout', '60']),
    '--with-ft ulfm': job(['--with-ft', 'ulfm']),
    '--wrap': job(['--wrap', `0-${hosts * perHost - 1}`, 'env RANK=%r']),
  });
}

async function benchPreload({ compare, scratch }, cluster) {
  mkdirSync(`${scratch}/many`);
  for (const name of numbered(2000, String)) writeFileSync(`${scratch}/many/${name}`, name);
  writeFileSync(`${scratch}/small`, 'x'.repeat(1000));
  writeFileSync(`${scratch}/large`, Buffer.alloc(100_000_000, 'x'));
  const hosts = cluster.nodes.join(' ');
  for (const [title, name] of [
    ['1 KB', 'small'],
    ['100 MB', 'large'],
    ['2,000 small files', 'many'],
  ]) {
    const copy = `tar -C ${scratch} -c ${name} | ssh $host 'mkdir /tmp/copy && tar -C /tmp/copy -x && rm -r /tmp/copy'`;
    await compare(
      `--preload-files with ${title}, to ${HOSTS} hosts`,
      {
        'orte-ts': cluster.on('head', [
          MPIRUN,
          ...hostList(cluster, HOSTS, 1),
          '--preload-files',
          `${scratch}/${name}`,
          'true',
        ]),
        'tar through ssh': cluster.on('head', ['sh', '-c', `for host in ${hosts}; do ${copy} & done; wait`]),
      },
      { runs: 3 },
    );
  }
}

async function benchSweep({ compare, scratch }, cluster) {
  const { hydra } = installPeers();
  const sweep = (script) => cluster.on('head', ['sh', '-ec', `cd ${scratch}; ${script}`]);
  const each = `seq ${SWEEP_JOBS} | xargs -P ${HOSTS} -I CASE`;
  await orteDvm(cluster, 'start', ...hostList(cluster, HOSTS, 2));
  await compare(
    `A sweep of ${SWEEP_JOBS} jobs of 2 ranks, ${HOSTS} at a time`,
    {
      'orte-ts --dvm': sweep(`${each} ${MPIRUN} --dvm -np 2 true`),
      'orte-ts --dvm --detach': sweep(
        `${ROOT}/bin/orte-dvm wait $(${each} ${MPIRUN} --dvm --detach -np 2 true)`,
      ),
      Hydra: sweep(`${each} ${hydra} -hosts node1 -np 2 true`),
    },
    { runs: 2 },
  );
  await orteDvm(cluster, 'stop');
}

export default async function (bench) {
  const cluster = bench.cluster(HOSTS);
  await benchOptions(bench, cluster, 1, 2);
  await benchOptions(bench, cluster, HOSTS, 128);
  await benchPreload(bench, cluster);
  await benchSweep(bench, cluster);
}
