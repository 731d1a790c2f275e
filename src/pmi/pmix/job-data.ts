// What a PMIx client is told about a world when it starts, or connects to it. Built once per host.

import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { Rank, Vpid } from '../../core/ids.ts';
import { groupBy } from '../../core/keyed.ts';
import { ranksOn, vpidOf, vpidsOf } from '../../core/layout.ts';
import { appIndexOf, bindingOn, worldOf, type App, type World } from '../../core/world.ts';
import type { PmiJob } from '../job.ts';
import { localityString } from '../locality.ts';
import { Type } from './constants.ts';
import { field, keyValues, proc, string, u32, value, type Values } from './encode.ts';

/**
 * Up to this size a client is told the host of every rank. Clients expand even a compact map to a
 * record per rank, so in a larger world they learn a remote rank's host when they first ask about it.
 */
export const MAX_DESCRIBED_RANKS = 4096;

/** PMIx holds a node rank in 16 bits, and the largest value means "invalid". */
const NODE_RANKS = 0xffff;

/** PSM and its heirs keep jobs apart by this key, so worlds that may connect need the same one. */
export function transportKey({ runtime: { transportKey: digits } }: PmiJob): string {
  return `${digits.slice(0, 16)}-${digits.slice(16)}`;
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

export function commandLine({ argv }: App): ByteText {
  return argv.join(' ').slice(0, MAX_ARGV_BYTES);
}

export function hostNames(job: PmiJob, world: World): string[] {
  return vpidsOf(world.layout).map((vpid) => job.runtime.hostName(vpid));
}

function ranksValues(ranks: readonly Rank[]): Values {
  return {
    'pmix.lpeers': value.string(ranks.join(',')),
    'pmix.local.size': value.uint32(ranks.length),
    'pmix.lldr': value.rank(defined(ranks[0])),
  };
}

/** The job's processes on this host, of any world, that have not ended. */
function runningHere(job: PmiJob): Values {
  const procs = job.worlds.flatMap((world) =>
    job
      .localRanks(world)
      .filter((rank) => !job.store.hasEnded(world.firstProc + rank))
      .map((rank) => proc(world.name, rank)),
  );
  return { 'pmix.lprocs': value.array(Type.proc, procs), 'pmix.node.size': value.uint32(procs.length) };
}

function describedRanks(job: PmiJob, world: World): Rank[] {
  return world.size > MAX_DESCRIBED_RANKS ? job.localRanks(world) : [...Array(world.size).keys()];
}

/** The hosts of the described ranks. Of the others, a client is told only the names. */
function hostArrays(job: PmiJob, world: World): ByteText {
  const ranksOfHost = groupBy(describedRanks(job, world), (rank) => vpidOf(world.layout, rank));
  const arrays = [...ranksOfHost].map(([vpid, ranks]) => {
    const running = vpid === job.runtime.vpid ? runningHere(job) : {};
    const infos = value.infos({ ...hostValues(job, vpid), ...ranksValues(ranks), ...running });
    return keyValues({ 'pmix.node.arr': infos });
  });
  return arrays.join('');
}

function firstRanks({ apps }: World): Rank[] {
  const firsts = [];
  let nextRank = 0;
  for (const { size } of apps) {
    firsts.push(nextRank);
    nextRank += size;
  }
  return firsts;
}

/** The parts of the command, from which Open MPI 5 fills MPI_INFO_ENV. */
function appArrays(world: World): ByteText {
  const { apps } = world;
  const leaders = firstRanks(world);
  const arrays = apps.map((app, index) => {
    const infos = value.infos({
      'pmix.appnum': value.uint32(index),
      'pmix.app.size': value.uint32(app.size),
      'pmix.aldr': value.rank(defined(leaders[index])),
      'pmix.app.argv': value.string(commandLine(app)),
      'pmix.wdir': value.string(app.cwd),
    });
    return keyValues({ 'pmix.app.arr': infos });
  });
  const summary = keyValues({
    OMPI_APP_SIZES: value.string(apps.map(({ size }) => size).join(' ')),
    OMPI_FIRST_RANKS: value.string(leaders.join(' ')),
  });
  return arrays.join('') + summary;
}

/** Whether neighbouring ranks lie on different hosts. Open MPI's I/O spreads its aggregators by this. */
function mappingName({ layout, size }: World): string {
  return size > 1 && vpidOf(layout, 0) !== vpidOf(layout, 1) ? 'BYNODE' : 'BYSLOT';
}

/** What holds for the whole world, its hosts and its apps. */
export function worldValues(job: PmiJob, world: World): ByteText {
  const { tmpDir } = job.runtime;
  const ranks = job.localRanks(world);
  const names = hostNames(job, world);
  const values = keyValues({
    'pmix.jobid': value.string(world.name),
    'pmix.job.size': value.uint32(world.size),
    'pmix.max.size': value.uint32(world.universeSize),
    'pmix.univ.size': value.uint32(world.universeSize),
    'pmix.job.napps': value.uint32(world.apps.length),
    'pmix.offset': value.rank(world.firstProc),
    'pmix.num.nodes': value.uint32(names.length),
    'pmix.nlist': value.string(names.join(',')),
    'pmix.mapby': value.string(mappingName(world)),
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

/** The world's ranks on one host, each with its numbers and its binding. */
function valuesOnHost(job: PmiJob, world: World, vpid: Vpid): Map<Rank, ByteText> {
  const isHere = vpid === job.runtime.vpid;
  const ranksOf = (of: World): Rank[] => (isHere ? job.localRanks(of) : ranksOn(of.layout, vpid));
  const bound = bindingOn(world, vpid).cpus;
  const earlier = job.worlds.slice(0, world.index).reduce((sum, old) => sum + ranksOf(old).length, 0);
  const leaders = firstRanks(world);
  const parent = parentValues(job, world);
  return new Map(
    ranksOf(world).map((rank, localRank) => {
      // CPU numbers mean nothing on another host.
      const cpus = (isHere && bound[localRank]) || undefined;
      const locality = cpus && localityString(job.runtime.topology, cpus);
      const appIndex = appIndexOf(world, rank);
      const values = keyValues({
        'pmix.lrank': value.uint16(localRank),
        'pmix.nrank': value.uint16((earlier + localRank) % NODE_RANKS),
        'pmix.grank': value.rank(world.firstProc + rank),
        'pmix.appnum': value.uint32(appIndex),
        'pmix.apprank': value.rank(rank - defined(leaders[appIndex])),
        'pmix.cpuset': cpus && value.string(cpus),
        'pmix.locstr': locality && value.string(locality),
        ...parent,
      });
      return [rank, placeOf(job, world, rank) + values];
    }),
  );
}

/** All that the launcher knows of a rank. A client is told it of its neighbours, and asks for it of others. */
export function rankValues(job: PmiJob, world: World, rank: Rank): ByteText {
  const vpid = vpidOf(world.layout, rank);
  return defined(job.once(`ranks on ${vpid}`, world, () => valuesOnHost(job, world, vpid)).get(rank));
}

export const TOPOLOGY = 'pmix.hwlocxml2';

export const topologyValue = (xml?: ByteText): ByteText =>
  xml ? keyValues({ [TOPOLOGY]: value.string(xml) }) : '';

export function jobData(job: PmiJob, world: World): ByteText {
  return job.once('job data', world, () => {
    const blobs = describedRanks(job, world).map((rank) => {
      const isLocal = vpidOf(world.layout, rank) === job.runtime.vpid;
      const values = isLocal ? rankValues(job, world, rank) : placeOf(job, world, rank);
      return keyValues({ 'pmix.pblob': value.bytes(field(u32(rank)) + values) });
    });
    return [field(string(world.name)), worldValues(job, world), ...blobs].join('');
  });
}
