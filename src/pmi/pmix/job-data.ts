// What a PMIx client is told about a world when it starts, or connects to it. Built once per host.

import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { Rank } from '../../core/ids.ts';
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

/** The host of a rank. */
export function placeOf(job: PmiJob, world: World, rank: Rank): ByteText {
  const vpid = vpidOf(world.layout, rank);
  return job.once(`place ${vpid}`, world, () =>
    keyValues({ 'pmix.hname': value.string(job.runtime.hostName(vpid)), 'pmix.nodeid': value.uint32(vpid) }),
  );
}

/** What holds for the whole world, and for its part on this host. */
export function worldValues(job: PmiJob, world: World): ByteText {
  const { vpid, tmpDir } = job.runtime;
  const ranks = job.localRanks(world);
  const here: Values = {
    'pmix.lpeers': value.string(ranks.join(',')),
    'pmix.local.size': value.uint32(ranks.length),
    'pmix.lldr': value.rank(ranks[0] ?? 0),
  };
  const host = { 'pmix.hname': value.string(job.runtime.hostName(vpid)), 'pmix.nodeid': value.uint32(vpid) };
  return keyValues({
    'pmix.job.size': value.uint32(world.size),
    'pmix.max.size': value.uint32(world.universeSize),
    'pmix.univ.size': value.uint32(world.universeSize),
    'pmix.job.napps': value.uint32(world.apps.length),
    'pmix.num.nodes': value.uint32(vpidsOf(world.layout).length),
    'pmix.cred': value.string(transportKey(job)),
    'pmix.tmpdir': value.string(tmpDir),
    'pmix.nsdir': value.string(tmpDir),
    'pmix.tdir.rmclean': value.bool(true),
    // Clients differ in which of the two forms they look at.
    ...(ranks.length > 0 && { ...here, 'pmix.node.arr': value.infos({ ...host, ...here }) }),
  });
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
