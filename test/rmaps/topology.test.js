import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { formatRanges, toRanges } from '../../src/core/ranges.ts';
import { sysfsAt } from '../../src/odls/sysfs.ts';
import { readTopology } from '../../src/odls/topology.ts';
import { withFiles } from './plan.js';

const CPUS = 'sys/devices/system/cpu';
const NODES = 'sys/devices/system/node';
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** The files that Linux shows for these cores. */
function sysfsOf(cores, allowed) {
  const listOf = (some) => `${formatRanges(toRanges(some.flatMap((core) => core.cpus)))}\n`;
  const sharing = (core, level) => listOf(cores.filter((other) => other[level] === core[level]));
  const files = {
    'proc/self/status': `Name:\tnode\nCpus_allowed:\tff\nCpus_allowed_list:\t${allowed ?? '0-1023'}\nMems_allowed:\t1\n`,
    [`${CPUS}/online`]: listOf(cores),
    [`${NODES}/online`]: `${formatRanges(toRanges(cores.map((core) => core.numa)))}\n`,
  };
  for (const core of cores) {
    files[`${NODES}/node${core.numa}/cpulist`] = sharing(core, 'numa');
    for (const cpu of core.cpus) {
      files[`${CPUS}/cpu${cpu}/topology/thread_siblings_list`] = listOf([core]);
      files[`${CPUS}/cpu${cpu}/topology/core_siblings_list`] = sharing(core, 'package');
      files[`${CPUS}/cpu${cpu}/cache/index3/shared_cpu_list`] = sharing(core, 'l3cache');
    }
  }
  return files;
}

function readFrom(files) {
  let reads = 0;
  const topology = withFiles(files, (root) =>
    readTopology((path) => (reads++, path.slice(1) in files ? readFileSync(root + path, 'utf8') : '')),
  );
  return { topology, reads };
}

const core = (cpus, pack = 0, numa = pack, l3cache = pack) => ({ cpus, package: pack, numa, l3cache });

describe("a host's topology", () => {
  it('takes few reads for 256 CPUs', () => {
    const cores = range(128).map((n) => core([n, n + 128], n >> 6, n >> 4, n >> 3));
    const { topology, reads } = readFrom(sysfsOf(cores));
    expect(topology).to.deep.equal(cores);
    expect(reads).to.be.at.most(32);
  });

  const byPackage = (a, b) => a.package - b.package;
  for (const [name, cores] of Object.entries({
    'packages that take CPU numbers in turn': range(8)
      .map((n) => core([n, n + 8], n % 2))
      .sort(byPackage),
    'adjacent threads, four to a core': range(4).map((n) => core(range(4).map((thread) => 4 * n + thread))),
    'large and small cores': [core([0, 1]), core([2, 3]), core([4]), core([5]), core([6]), core([7])],
    'small cores first': [core([0]), core([1]), core([2, 3]), core([4, 5])],
    'threads that are offline': [core([0, 1]), core([2]), core([4]), core([6, 7])],
    'NUMA nodes that take cores in turn': [
      core([0], 0, 0),
      core([2], 0, 0),
      core([1], 0, 1),
      core([3], 0, 1),
    ],
  }))
    it(`is right with ${name}`, () => expect(readFrom(sysfsOf(cores)).topology).to.deep.equal(cores));

  it('holds only the allowed CPUs, and numbers its objects from 0', () => {
    const cores = range(8).map((n) => core([n, n + 8], n >> 2));
    expect(readFrom(sysfsOf(cores, '5-6,13')).topology).to.deep.equal([core([5, 13]), core([6])]);
  });

  it('is flat in a container with no sysfs', () => {
    const files = { 'proc/self/status': 'Cpus_allowed_list:\t2-3\n' };
    expect(readFrom(files).topology).to.deep.equal([core([2]), core([3])]);
    expect(readFrom({ 'proc/stat': 'cpu 1\ncpu0 1\ncpu1 1\n' }).topology).to.deep.equal([
      core([0]),
      core([1]),
    ]);
    expect(readFrom({}).topology).to.deep.equal([core([0])]);
  });

  it('finds the CPUs of this machine', () => {
    const cpus = readTopology(sysfsAt().read).flatMap((own) => own.cpus);
    expect(new Set(cpus).size).to.equal(cpus.length).and.to.be.at.least(availableParallelism());
  });
});
