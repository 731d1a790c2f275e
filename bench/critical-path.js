// How long a launch would take if each host had cores of its own. Here all hosts share a few, so this measures
// the parts that queue on the head and the wait for one host, and puts them together in a model.

import { install } from '../test/support/needs.js';
import { defaultRadix } from '../src/routed/radix.ts';
import { launchers } from './launch.js';
import { SLEEPER, whileRunning } from './running-job.js';

const [FEW_HOSTS, MANY_HOSTS] = [4, 32];
const ROUND_TRIPS_MS = [1, 30];
const MODELLED_HOSTS = [4, 16, 64, 128, 1000];
const MODELLED_RADIXES = [8, 16, 32, 64];
const MODELLED_HEAD_CORES = [2, 16];

const withRadix = (radix) => ['--mca', 'routed_radix', String(radix)];

/** Shell text for the milliseconds of CPU that the head has spent on the job: in its main thread, and in all of it. */
const sumOf = (files) => `cat ${files} | awk '{ sum += $1 } END { print sum / 1e6 }'; kill $job; wait $job`;
const MAIN_THREAD = sumOf('/proc/$(pgrep -P $job -x orte-hnp || echo $job)/schedstat');
const WITH_CHILDREN = sumOf('$(printf "/proc/%s/task/*/schedstat " $job $(pgrep -P $job))');

/** The CPU that one more host costs the head, from the difference between a small launch and a large one. */
async function measureHead(compare, cluster) {
  const forEachHost = (launcher, measure, options) => {
    const cpuFor = (hosts) =>
      whileRunning(cluster, launchers(cluster, hosts, 1, SLEEPER, options)[launcher], hosts, measure)();
    return async () => ((await cpuFor(MANY_HOSTS)) - (await cpuFor(FEW_HOSTS))) / (MANY_HOSTS - FEW_HOSTS);
  };
  const figures = await compare("CPU of the launcher's main thread for each host", {
    'orte-ts': forEachHost('orte-ts', MAIN_THREAD, withRadix(MANY_HOSTS)),
    Hydra: forEachHost('Hydra', MAIN_THREAD),
    'orte-ts, for a host that a daemon launches': forEachHost('orte-ts', MAIN_THREAD, withRadix(FEW_HOSTS)),
    'Hydra with its ssh processes': forEachHost('Hydra', WITH_CHILDREN),
  });
  const [login, hydraMain, report, hydraAll] = Object.values(figures);
  return { login, report, hydraMain, hydraAll };
}

/** One host has a core to itself even here. Both the head and node2 reach node1 through the delay. */
async function measureWaits(compare, cluster, roundTripMs) {
  cluster.testnet('delay', 'node1', String(roundTripMs / 2));
  const { 'orte-ts': ours, Hydra } = launchers(cluster, 1, 1, ['hostname']);
  const { 'orte-ts': chain } = launchers(cluster, 2, 1, ['hostname'], withRadix(1));
  const figures = await compare(
    `hostname on one host, with a round trip of ${roundTripMs} ms`,
    { 'orte-ts': ours, Hydra, 'orte-ts, and on a second that the first launches': chain },
    { runs: 9 },
  );
  const [oneHost, hydraOneHost, twoLevels] = Object.values(figures);
  return { oneHost, hydraOneHost, level: twoLevels - oneHost };
}

/** A launcher's logins share its one thread, so its children are all up when the last of them is. */
function modelOurs(hosts, radix, { login, report, oneHost, level }) {
  const childrenOf = (vpid) => Math.min(radix, hosts - vpid * radix);
  const upAt = [oneHost - level];
  for (let vpid = 1; vpid <= hosts; vpid++) {
    const parent = Math.floor((vpid - 1) / radix);
    upAt.push(upAt[parent] + level + (childrenOf(parent) - 1) * login);
  }
  return Math.max(...upAt) + (hosts - childrenOf(0)) * report;
}

/** Its ssh processes spread over the head's cores. */
function modelHydra(hosts, cores, { hydraMain, hydraAll, hydraOneHost }) {
  return hydraOneHost + (hosts - 1) * Math.max(hydraMain, hydraAll / cores);
}

function printModel(roundTripMs, measured) {
  const rows = MODELLED_HOSTS.map((hosts) => {
    const ours = MODELLED_RADIXES.map((radix) => [`radix ${radix}`, modelOurs(hosts, radix, measured)]);
    ours.push(['default', modelOurs(hosts, defaultRadix(hosts), measured)]);
    const hydra = MODELLED_HEAD_CORES.map((cores) => [
      `Hydra, ${cores} cores`,
      modelHydra(hosts, cores, measured),
    ]);
    return [
      `${hosts} hosts`,
      Object.fromEntries([...ours, ...hydra].map(([name, ms]) => [name, Math.round(ms)])),
    ];
  });
  console.log(`\nMODELLED: ms for hostname with a round trip of ${roundTripMs} ms`);
  console.table(Object.fromEntries(rows));
}

export default async function ({ compare, cluster: startCluster }) {
  install(['vde-wirefilter', 'vdeplug']);
  const head = await measureHead(compare, startCluster(MANY_HOSTS));
  for (const roundTripMs of ROUND_TRIPS_MS) {
    const waits = await measureWaits(compare, startCluster(2), roundTripMs);
    printModel(roundTripMs, { ...head, ...waits });
  }
}
