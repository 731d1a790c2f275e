// `npm run bench [-- MODULE...] [--runs N]`: us and the peers, in turn, on one sealed cluster. Needs root.
//
// A module default-exports `async function ({ compare, cluster, scratch })`:
//   cluster(size)  a running Cluster (test/support/cluster.js), taken down when the module ends
//   scratch        a directory that every host sees
//   compare(title, contenders, { runs, unit, higherIsBetter, afterFailure })  prints medians and ratios
// `contenders` maps names to a command line (an array; its wall time is taken, and it must exit 0),
// or to an async function that returns its own figure. The first one is ours.

import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Cluster } from '../test/support/cluster.js';
import { install, PACKAGES } from '../test/support/needs.js';
import { compare } from './compare.js';

const MODULES = [
  'launch',
  'critical-path',
  'runtime',
  'wire-up',
  'placement',
  'features',
  'launchers',
  'first-launch',
  'recovery',
  'tools',
  'transports',
  'scale',
];

const { values, positionals } = parseArgs({ options: { runs: { type: 'string' } }, allowPositionals: true });
const unknown = positionals.find((name) => !MODULES.includes(name));
if (unknown || process.getuid() !== 0) {
  console.error(
    unknown ? `no benchmark "${unknown}"; there are: ${MODULES.join(', ')}` : 'the benchmark needs root',
  );
  process.exit(2);
}
install(Object.values(PACKAGES).flat());

const cleanUps = [];
const cleanUp = () => cleanUps.splice(0).forEach((action) => action());
process
  .on('exit', cleanUp)
  .on('SIGINT', () => process.exit(130))
  .on('SIGTERM', () => process.exit(143));

for (const name of positionals.length > 0 ? positionals : MODULES) {
  const scratch = mkdtempSync('/var/tmp/orte-ts-bench-');
  chmodSync(scratch, 0o755);
  cleanUps.push(() => rmSync(scratch, { recursive: true, force: true }));
  const { default: benchmark } = await import(`./${name}.js`);
  await benchmark({
    scratch,
    compare: (title, contenders, options) =>
      compare(title, contenders, { ...options, ...(values.runs && { runs: Number(values.runs) }) }),
    cluster(size) {
      const cluster = new Cluster(size);
      cleanUps.push(() => cluster.down());
      cluster.up();
      return cluster;
    },
  });
  cleanUp();
}
