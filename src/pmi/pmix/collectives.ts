// PMIx's collective commands. Each is the store's one collective under another name.

import { bytesOf, type ByteText } from '../../core/byte-text.ts';
import type { HnpReply, ProcName } from '../../core/pmi-runtime.ts';
import { contains, formatRanges, intersect, normalize, span, type Ranges } from '../../core/ranges.ts';
import { procsOf, type PmiJob } from '../job.ts';
import { Status, WILDCARD_RANK } from './constants.ts';
import { bytes, field, list, proc, size, u8 } from './encode.ts';
import { jobData } from './job-data.ts';
import { committedForOthers } from './modex.ts';
import { numberIn, type Infos } from './reader.ts';
import { waitFor, type Request } from './request.ts';

/** PMIx's own limit for a namespace, which a group's name is. */
const MAX_NAME_BYTES = 255;

/** Callers list the same members in different orders. Undefined if one does not exist. */
function membersOf(job: PmiJob, procs: readonly ProcName[]): Ranges | undefined {
  const ranges: Ranges[number][] = [];
  for (const { namespace, rank } of procs) {
    const world = job.worldNamed(namespace);
    if (!world || (rank >= world.size && rank !== WILDCARD_RANK)) return undefined;
    ranges.push(...(rank === WILDCARD_RANK ? procsOf(world) : span(world.firstProc + rank, 1)));
  }
  return normalize(ranges);
}

interface Completed {
  readonly procs: readonly ProcName[];
  readonly members: Ranges;
  readonly serial: number;
}

/** With processes of other jobs. Those are given no job data, and ask the HNP for addresses as they need them. */
function meet(request: Request, name: string, procs: readonly ProcName[], infos: Infos): void {
  const { client, reply } = request;
  const members = procs.map(({ namespace, rank }) => ({
    namespace,
    rank: rank === WILDCARD_RANK ? undefined : rank,
  }));
  const data = name === 'connect' ? bytesOf(committedForOthers(client)) : undefined;
  const answer = ({ kind }: HnpReply): void => reply(kind === 'done' ? Status.ok : Status.badParameter);
  client.job.runtime.ask(
    client.proc,
    { kind: 'meet', name, members, data },
    waitFor(request, infos, `another job, in a ${name}`, answer),
  );
}

function join(request: Request, name: string, data?: (done: Completed) => ByteText): void {
  const { client, reader, reply, joined } = request;
  const procs = reader.list(reader.proc);
  const infos = reader.infos();
  const collect = numberIn(infos, 'pmix.collect') !== 0;
  if (procs.some(({ namespace }) => !client.job.worldNamed(namespace)) && !name.startsWith('group'))
    return meet(request, name, procs, infos);
  const members = membersOf(client.job, procs);
  if (!members || !contains(members, client.proc)) {
    client.trace?.(1, `refused a ${name} that names processes outside this job, or not its caller`);
    return reply(Status.badParameter);
  }
  // A call that timed out is still counted on the tree, so the client's next such call takes its place there.
  const key = `${name} ${formatRanges(members)}`;
  const abandoned = [...joined].find((call) => call.key === key && call.hasTimedOut);
  const call = abandoned ?? { key, hasTimedOut: false, done: () => {} };
  const answer = (serial: number): void => reply(Status.ok, data?.({ procs, members, serial }));
  call.hasTimedOut = false;
  call.done = waitFor(request, infos, undefined, answer, () => (call.hasTimedOut = true));
  if (abandoned) return;
  joined.add(call);
  client.job.store.exchange(client.proc, { name, members }, collect, (serial) => {
    joined.delete(call);
    call.done(serial);
  });
}

export const fence = (request: Request): void => join(request, 'fence');
export const disconnect = (request: Request): void => join(request, 'disconnect');

export function connect(request: Request): void {
  const { job, world: own } = request.client;
  join(request, 'connect', ({ members }) =>
    job.worlds
      .filter((world) => world !== own && intersect(procsOf(world), members).length > 0)
      .map((world) => field(bytes(jobData(job, world))))
      .join(''),
  );
}

/** The collective's serial number is the group's context id. Only this reply differs between versions. */
export function constructGroup(request: Request): void {
  const [major = 0, minor = 0, release = 0] = request.version;
  const name = request.reader.field(request.reader.string);
  join(request, `group ${name.slice(0, MAX_NAME_BYTES)}`, ({ procs, serial }) => {
    const contextId = field(size(serial));
    if (major === 4 && (minor < 2 || (minor === 2 && release < 4))) return contextId;
    const members = list(procs.map(({ namespace, rank }) => proc(namespace, rank)));
    return major < 6 ? members + contextId : members + field(u8(1)) + contextId + list([]);
  });
}
