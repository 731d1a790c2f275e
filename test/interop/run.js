// npm run test:interop [-- PATTERN]: every library by every feature on a cluster, then real applications.
// PATTERN picks libraries and applications by title. It fails if a job does that its own launcher runs.

import { Cluster } from '../support/cluster.js';
import { install, PACKAGES } from '../support/needs.js';
import { APPLICATIONS, tryApplication } from './applications.js';
import { FEATURES, tryFeature } from './features.js';
import { installLibrary, LIBRARIES } from './libraries.js';

const HOSTS = 5;
const SECONDS_PER_JOB = 25;
const wanted = new RegExp(process.argv[2] ?? '', 'i');

/** What a failed job or another launcher leaves must not count against the next, so it gets a fresh cluster. */
let cluster;
function renewCluster() {
  cluster?.down();
  cluster = new Cluster(HOSTS);
  cluster.up();
}

function failed(name, problem) {
  process.exitCode = 1;
  console.error(`FAILED: ${name}\n${problem}`);
  return '**FAILED**';
}

async function cell(library, name, feature) {
  if (feature.absent?.(library)) return '-';
  // The wire-up itself goes through daemons that launch daemons.
  const [hosts, tree] = name === 'wire-up' ? [HOSTS, ['--mca', 'routed_radix', '2']] : [3, []];
  const attempt = (own) =>
    tryFeature(cluster, library, feature, cluster.nodes.slice(0, hosts), {
      own,
      options: own ? [] : tree,
      seconds: SECONDS_PER_JOB,
    });
  const problem = await attempt(false);
  if (!problem) return 'yes';
  renewCluster();
  const failsThereToo = await attempt(true);
  renewCluster();
  return failsThereToo ? 'no*' : failed(`${library.title}, ${name}`, problem);
}

function printTable(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.toSpliced(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  console.log(
    `${lines.map((row) => `| ${row.map((text, at) => text.padEnd(widths[at])).join(' | ')} |`).join('\n')}\n`,
  );
}

async function matrix() {
  const rows = [['Feature'], ...Object.keys(FEATURES).map((name) => [name])];
  for (const library of Object.values(LIBRARIES).filter(({ title }) => wanted.test(title))) {
    console.error(`running ${installLibrary(library.name).title}`);
    rows[0].push(library.title);
    for (const row of rows.slice(1)) row.push(await cell(library, row[0], FEATURES[row[0]]));
  }
  printTable(rows);
  console.log(
    "`no*` fails under the library's own launcher too. `-`: does not apply to this library or build.\n",
  );
}

async function applications() {
  const rows = [['Application', 'Passes its own check']];
  for (const [name, application] of Object.entries(APPLICATIONS).filter(([name]) => wanted.test(name))) {
    console.error(`running ${name}`);
    const problem = await tryApplication(cluster, application);
    rows.push([name, problem ? failed(name, problem) : 'yes']);
    if (problem) renewCluster();
  }
  printTable(rows);
}

if (process.getuid() !== 0) {
  console.error('the test cluster needs root: sudo npm run test:interop');
  process.exit(1);
}
process.on('exit', () => cluster?.down());
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
try {
  install([...PACKAGES.cluster, ...PACKAGES.applications]);
  renewCluster();
  await matrix();
  await applications();
} catch (error) {
  failed('the interop run', error.message);
}
