// PMIx commit and get. What a process commits stays opaque: one value for its own host, and one for others.

import type { ByteText } from '../../core/byte-text.ts';
import type { ProcId, Rank } from '../../core/ids.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import type { ProcName } from '../../core/pmi-runtime.ts';
import type { Ranges } from '../../core/ranges.ts';
import type { World } from '../../core/world.ts';
import { textOf } from '../bytes.ts';
import type { Client } from '../connection.ts';
import type { PmiJob } from '../job.ts';
import { excerpt } from '../limits.ts';
import { Status, WILDCARD_RANK } from './constants.ts';
import { bytes, field, proc, string } from './encode.ts';
import {
  MAX_DESCRIBED_RANKS,
  placeOf,
  rankValues,
  TOPOLOGY,
  topologyValue,
  worldValues,
} from './job-data.ts';
import { numberIn } from './reader.ts';
import { timeoutMsIn, waitFor, type Request } from './request.ts';

const LOCAL_SCOPE = 1;
const REMOTE_SCOPE = 2;

/** Worlds that are spawned later may read it too. */
const EVERY_PROCESS: Ranges = [[0, Number.MAX_SAFE_INTEGER]];

/** The keys that begin so are the launcher's to give. */
const RESERVED_PREFIX = 'pmix';

/** How long a get with no time-out waits for a key that was not in its owner's last commit. OpenPMIx's default. */
const LATE_COMMIT_MS = 2000;

/** Open MPI commits these, such as `btl.tcp.5.0`, all at once, and asks for one to learn whether a peer has it. */
const COMPONENT_KEY = /^[a-z]+\.\w+\.\d+\.\d+/;

function mayComeLater(name: ByteText): boolean {
  return name !== '' && !name.startsWith(RESERVED_PREFIX) && !COMPONENT_KEY.test(name);
}

const localKey = (owner: ProcId): string => `local data of process ${owner}`;
const remoteKey = (owner: ProcId): string => `data of process ${owner}`;

/** A process that initializes again has new addresses, which its peers must wait for. */
export function forgetCommitted({ job, proc }: Client): void {
  for (const key of [localKey(proc), remoteKey(proc)]) job.store.delete(key);
}

/** Each commit holds all that the process has put so far. */
export function commit({ client: { job, proc }, reader, reply }: Request): void {
  const scopes = new Map<number, ByteText>();
  while (!reader.atEnd) {
    const scope = reader.field(reader.u8);
    reader.field(reader.u8);
    scopes.set(scope, reader.bytes());
  }
  job.store.put(proc, localKey(proc), scopes.get(LOCAL_SCOPE) ?? '');
  job.store.put(proc, remoteKey(proc), scopes.get(REMOTE_SCOPE) ?? '', EVERY_PROCESS);
  reply(Status.ok);
}

export const committedForOthers = ({ job, proc }: Client): ByteText => job.store.get(remoteKey(proc)) ?? '';

/** A process of a job that ours has connected to. */
function getForeign({ client, reply }: Request, owner: ProcName): void {
  client.ask({ kind: 'addresses', owner }, (answer) => {
    const [found] = answer.kind === 'found' ? answer.names : [];
    if (found) reply(Status.ok, blob({ name: owner.namespace }, owner.rank, textOf(found.value)));
    else reply(Status.notFound);
  });
}

function getTopology({ client, reply }: Request): void {
  const answer = client.later((xml?: ByteText) => {
    if (xml === undefined) return reply(Status.notFound);
    reply(Status.ok, blob(client.world, WILDCARD_RANK, topologyValue(xml)));
  });
  client.job.runtime.shareTopology(client.proc, 'openmpi', answer);
}

function blob(world: Pick<World, 'name'>, rank: Rank, data: ByteText): ByteText {
  return field(bytes(field(proc(world.name, rank)) + data));
}

/** A rank that asks about one neighbour is about to ask about all, so one answer spares it the round trips. */
function neighbours(job: PmiJob, world: World, except: ProcId[]): ByteText {
  const blobs = job.localRanks(world).map((rank) => {
    const owner = world.firstProc + rank;
    const data = !except.includes(owner) && job.store.get(localKey(owner));
    return data ? blob(world, rank, data) : '';
  });
  return blobs.join('');
}

/** Where this host keeps what `owner` has committed for its readers. */
function keyOf(job: PmiJob, owner: ProcId): string {
  return job.vpidOf(owner) === job.runtime.vpid ? localKey(owner) : remoteKey(owner);
}

export function get(request: Request): void {
  const { client, introduced, reader, reply } = request;
  const { job } = client;
  const namespace = reader.field(reader.string);
  const world = job.worldNamed(namespace);
  const rank = reader.field(reader.u32);
  const infos = reader.infos();
  // PMIx 3.1 does not say which key it is after.
  const name = reader.atEnd ? '' : reader.field(reader.string);
  if (world === client.world && name === TOPOLOGY) return getTopology(request);
  if (world && world !== client.world && rank === WILDCARD_RANK)
    return reply(Status.ok, blob(world, rank, worldValues(job, world)));
  if (!world && rank < MAX_RANKS) return getForeign(request, { namespace, rank });
  if (!world || rank >= world.size) return reply(Status.notFound);

  const owner = world.firstProc + rank;
  const isLocal = job.vpidOf(owner) === job.runtime.vpid;
  const key = keyOf(job, owner);
  const isUndescribed = !isLocal && world.size > MAX_DESCRIBED_RANKS;
  const place = isUndescribed ? placeOf(job, world, rank) : '';
  const description = name.startsWith(RESERVED_PREFIX) ? rankValues(job, world, rank) : place;

  function answer(world: World, data: ByteText | undefined): void {
    if (data === undefined && !description) return reply(Status.notFound);
    const introduce = isLocal && !introduced.has(world);
    if (introduce) introduced.add(world);
    const others = introduce ? neighbours(job, world, [owner, client.proc]) : '';
    reply(Status.ok, blob(world, rank, description + (data ?? '')) + others);
  }

  const part = string(name);
  const isFinal = (data: ByteText): boolean => !mayComeLater(name) || data.includes(part);
  const known = job.store.get(key);
  // A process that waited for its own commit would wait for ever.
  const mayWait = owner !== client.proc && !numberIn(infos, 'pmix.immediate');
  if (!mayWait || (known !== undefined && isFinal(known))) return answer(world, known);
  const arrived = waitFor(request, infos, `the addresses of rank ${rank}`, (data: ByteText | undefined) =>
    answer(world, data),
  );
  job.store.await(key, owner, (data) => {
    if (data === undefined || isFinal(data)) return arrived(data);
    client.trace?.(5, `waits for rank ${rank} to commit ${excerpt(name)}`);
    job.store.reread(key, owner, { part, waitMs: timeoutMsIn(infos) ?? LATE_COMMIT_MS }, arrived);
  });
}

/** A get with `pmix.get.refresh` first asks for all that the process has committed by now. */
export function refresh({ client, reader, reply }: Request): void {
  const { job } = client;
  const world = job.worldNamed(reader.field(reader.string));
  const rank = reader.field(reader.u32);
  if (!world) return reply(Status.notFound);
  // What holds for a whole world never changes.
  if (rank >= world.size) return reply(Status.ok);
  const owner = world.firstProc + rank;
  const answer = client.later((data: ByteText | undefined) => reply(Status.ok, data));
  job.store.reread(keyOf(job, owner), owner, { part: '', waitMs: 0 }, answer);
}
