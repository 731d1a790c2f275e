// Launches on hosts that have neither Node.js nor this package, and share no cache: the first, and later ones.

import { rmSync, writeFileSync } from 'node:fs';
import { NODE_PATHS, ownCaches, sendingFromHead } from '../test/plm/bare-hosts.js';
import { ROOT } from '../test/support/run.js';
import { failureOf, timeCommand } from './compare.js';
import { launchers } from './launch.js';

const HOSTS = 8;
const SIZES = [4, HOSTS, 16];

async function makeBare(cluster, node) {
  const mounts = [
    ...[...NODE_PATHS].map((path) => ['--bind', '/dev/null', path]),
    ['-t', 'tmpfs', 'none', `${ROOT}/dist`],
  ];
  for (const mount of mounts) {
    const result = await cluster.run(node, ['mount', ...mount]);
    if (result.status !== 0) throw failureOf(result);
  }
}

export default async function ({ compare, cluster: startCluster, scratch }) {
  const caches = `${scratch}/caches`;
  const [bare, installed] = [SIZES.at(-1), HOSTS].map(startCluster);
  for (const { home } of [bare, installed]) writeFileSync(`${home}/.bashrc`, ownCaches(caches));
  for (const node of bare.nodes) await makeBare(bare, node);

  const linesFor = (cluster, hosts) => launchers(cluster, hosts, 1, ['hostname']);
  function timeFirstLaunch(hosts) {
    rmSync(caches, { recursive: true, force: true });
    return timeCommand(linesFor(bare, hosts)['orte-ts']);
  }
  const others = {
    Hydra: linesFor(bare, HOSTS).Hydra,
    'orte-ts, all installed': linesFor(installed, HOSTS)['orte-ts'],
  };
  await compare(
    `The first hostname on ${HOSTS} hosts with no Node.js`,
    { 'orte-ts': () => timeFirstLaunch(HOSTS), ...others },
    { runs: 3 },
  );
  await compare(
    'Later ones there, from the cache',
    { 'orte-ts': linesFor(bare, HOSTS)['orte-ts'], ...others },
    { runs: 15 },
  );

  const megabytes = (hosts) => async () =>
    (await sendingFromHead(bare, () => timeFirstLaunch(hosts))).bytes / 1e6;
  await compare(
    'What the head sends in a first launch',
    Object.fromEntries(SIZES.map((hosts) => [`${hosts} hosts`, megabytes(hosts)])),
    { runs: 1, unit: 'MB' },
  );
}
