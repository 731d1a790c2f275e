// PMIx commit and get. What a process commits stays opaque: one value for its own host, and one for others.

import type { ByteText } from '../../core/byte-text.ts';
import type { ProcId, Rank } from '../../core/ids.ts';
import type { Ranges } from '../../core/ranges.ts';
import type { World } from '../../core/world.ts';
import type { Client } from '../connection.ts';
import type { PmiJob } from '../job.ts';
import { Status, WILDCARD_RANK } from './constants.ts';
import { bytes, field, proc } from './encode.ts';
import { MAX_DESCRIBED_RANKS, placeOf, worldValues } from './job-data.ts';
import { numberIn } from './reader.ts';
import { waitFor, type Request } from './request.ts';

const LOCAL_SCOPE = 1;
const REMOTE_SCOPE = 2;

/** Worlds that are spawned later may read it too. */
const EVERY_PROCESS: Ranges = [[0, Number.MAX_SAFE_INTEGER]];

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

function blob(world: World, rank: Rank, data: ByteText): ByteText {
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

export function get(request: Request): void {
  const { client, introduced, reader, reply } = request;
  const { job } = client;
  const world = job.worldNamed(reader.field(reader.string));
  const rank = reader.field(reader.u32);
  const infos = reader.infos();
  if (world && world !== client.world && rank === WILDCARD_RANK)
    return reply(Status.ok, blob(world, rank, worldValues(job, world)));
  if (!world || rank >= world.size) return reply(Status.notFound);

  const owner = world.firstProc + rank;
  const isLocal = job.vpidOf(owner) === job.runtime.vpid;
  const key = isLocal ? localKey(owner) : remoteKey(owner);
  const place = !isLocal && world.size > MAX_DESCRIBED_RANKS ? placeOf(job, world, rank) : '';

  function answer(world: World, data: ByteText | undefined): void {
    if (data === undefined && !place) return reply(Status.notFound);
    const introduce = isLocal && !introduced.has(world);
    if (introduce) introduced.add(world);
    const others = introduce ? neighbours(job, world, [owner, client.proc]) : '';
    reply(Status.ok, blob(world, rank, place + (data ?? '')) + others);
  }

  const known = job.store.get(key);
  // A process that waited for its own commit would wait for ever.
  if (known !== undefined || owner === client.proc || numberIn(infos, 'pmix.immediate'))
    return answer(world, known);
  const arrived = waitFor(request, infos, `the addresses of rank ${rank}`, (data: ByteText | undefined) =>
    answer(world, data),
  );
  job.store.await(key, owner, arrived);
}
