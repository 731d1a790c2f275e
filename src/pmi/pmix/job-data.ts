// What a PMIx client is told about a world when it starts, or connects to it. Built once per host.

import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { Rank, Vpid } from '../../core/ids.ts';
import { groupBy } from '../../core/keyed.ts';
import { vpidOf, vpidsOf } from '../../core/layout.ts';
import { appIndexOf, cpuListsOn, worldOf, type World } from '../../core/world.ts';
import { fnv1a } from '../bytes.ts';
import type { PmiJob } from '../job.ts';
import { localityString } from '../locality.ts';
import { field, keyValues, string, u32, value, type Values } from './encode.ts';

/**
 * Up to this size a client is told the host of every rank. Clients expand even a compact map to a
 * record per rank, so in a larger world they learn a remote rank's host when they first ask about it.
 */
export const MAX_DESCRIBED_RANKS = 4096;

/** PMIx holds a node rank in 16 bits, and the largest value means "invalid". */
const NODE_RANKS = 0xffff;

/** PSM and its heirs keep jobs apart by this key, so worlds that may connect need the same one. */
export function transportKey(job: PmiJob): string {
  const word = (salt: number): string =>
    fnv1a(`${salt}${defined(job.worlds[0]).name}`)
      .toString(16)
      .padStart(8, '0');
  return `${word(0)}${word(1)}-${word(2)}${word(3)}`;
}

function hostValues(job: PmiJob, vpid: Vpid): Values {
  return { 'pmix.hname': value.string(job.runtime.hostName(vpid)), 'pmix.nodeid': value.uint32(vpid) };
}

/** The host of a rank. */
export function placeOf(job: PmiJob, world: World, rank: Rank): ByteText {
  const vpid = vpidOf(world.layout, rank);
  return job.once(`place ${vpid}`, world, () => keyValues(hostValues(job, vpid)));
}

/** Arguments only inform, and may be far longer than anyone reads. */
const MAX_ARGV_BYTES = 4096;

function ranksValues(ranks: readonly Rank[]): Values {
  return {
    'pmix.lpeers': value.string(ranks.join(',')),
    'pmix.local.size': value.uint32(ranks.length),
    'pmix.lldr': value.rank(defined(ranks[0])),
  };
}

/** Every host of the world. In a large one, only this host lists its ranks. */
function hostArrays(job: PmiJob, world: World): ByteText {
  const described = world.size > MAX_DESCRIBED_RANKS ? job.localRanks(world) : Array(world.size).keys();
  const ranksOfHost = groupBy([...described], (rank) => vpidOf(world.layout, rank));
  const arrays = vpidsOf(world.layout).map((vpid) => {
    const ranks = ranksOfHost.get(vpid);
    return keyValues({
      'pmix.node.arr': value.infos({ ...hostValues(job, vpid), ...(ranks && ranksValues(ranks)) }),
    });
  });
  return arrays.join('');
}

/** The parts of the command, from which Open MPI 5 fills MPI_INFO_ENV. */
function appArrays({ apps }: World): ByteText {
  let nextRank = 0;
  const leaders = apps.map(({ size }) => (nextRank += size) - size);
  const arrays = apps.map(({ size, argv, cwd }, index) => {
    const infos = value.infos({
      'pmix.appnum': value.uint32(index),
      'pmix.app.size': value.uint32(size),
      'pmix.aldr': value.rank(defined(leaders[index])),
      'pmix.app.argv': value.string(argv.join(' ').slice(0, MAX_ARGV_BYTES)),
      'pmix.wdir': value.string(cwd),
    });
    return keyValues({ 'pmix.app.arr': infos });
  });
  const summary = keyValues({
    OMPI_APP_SIZES: value.string(apps.map(({ size }) => size).join(' ')),
    OMPI_FIRST_RANKS: value.string(leaders.join(' ')),
  });
  return arrays.join('') + summary;
}

/** What holds for the whole world, its hosts and its apps. */
export function worldValues(job: PmiJob, world: World): ByteText {
  const { tmpDir } = job.runtime;
  const ranks = job.localRanks(world);
  const names = vpidsOf(world.layout).map((vpid) => job.runtime.hostName(vpid));
  const values = keyValues({
    'pmix.jobid': value.string(world.name),
    'pmix.job.size': value.uint32(world.size),
    'pmix.max.size': value.uint32(world.universeSize),
    'pmix.univ.size': value.uint32(world.universeSize),
    'pmix.job.napps': value.uint32(world.apps.length),
    'pmix.offset': value.rank(world.firstProc),
    'pmix.num.nodes': value.uint32(names.length),
    'pmix.nlist': value.string(names.join(',')),
    'pmix.cred': value.string(transportKey(job)),
    'pmix.tmpdir': value.string(tmpDir),
    'pmix.nsdir': value.string(tmpDir),
    'pmix.tdir.rmclean': value.bool(true),
    // Some clients look for these here, and others in their host's array.
    ...(ranks.length > 0 && ranksValues(ranks)),
  });
  return values + hostArrays(job, world) + appArrays(world);
}

function parentValues(job: PmiJob, { spawn }: World): Values {
  if (!spawn) return {};
  const { name, firstProc } = worldOf(job.worlds, spawn.parent);
  return { 'pmix.parent': value.proc(name, spawn.parent - firstProc), 'pmix.spawned': value.bool(true) };
}

function localValues(job: PmiJob, world: World): Map<Rank, ByteText> {
  const { vpid, topology } = job.runtime;
  const bound = cpuListsOn(world, vpid);
  const earlier = job.worlds.slice(0, world.index).reduce((sum, old) => sum + job.localRanks(old).length, 0);
  const parent = parentValues(job, world);
  return new Map(
    job.localRanks(world).map((rank, localRank) => {
      const cpus = bound[localRank] ?? undefined;
      const locality = cpus && localityString(topology, cpus);
      const values = keyValues({
        'pmix.lrank': value.uint16(localRank),
        'pmix.nrank': value.uint16((earlier + localRank) % NODE_RANKS),
        'pmix.grank': value.rank(world.firstProc + rank),
        'pmix.appnum': value.uint32(appIndexOf(world, rank)),
        'pmix.cpuset': cpus && value.string(cpus),
        'pmix.locstr': locality && value.string(locality),
        ...parent,
      });
      return [rank, values];
    }),
  );
}

export function jobData(job: PmiJob, world: World): ByteText {
  return job.once('job data', world, () => {
    const local = localValues(job, world);
    const described = world.size > MAX_DESCRIBED_RANKS ? local.keys() : Array(world.size).keys();
    const blobs = Array.from(described, (rank) => {
      const blob = field(u32(rank)) + placeOf(job, world, rank) + (local.get(rank) ?? '');
      return keyValues({ 'pmix.pblob': value.bytes(blob) });
    });
    return [field(string(world.name)), worldValues(job, world), ...blobs].join('');
  });
}
