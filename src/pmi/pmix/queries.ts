// PMIx requests for facts about the job, which every daemon can answer from its list of worlds.

import type { ByteText } from '../../core/byte-text.ts';
import { groupBy } from '../../core/keyed.ts';
import { ranksOn, vpidsOf } from '../../core/layout.ts';
import type { World } from '../../core/world.ts';
import type { PmiJob } from '../job.ts';
import { excerpt, MAX_QUERY_KEYS, ProtocolError } from '../limits.ts';
import { Status, Type } from './constants.ts';
import { field, info, list, proc, string, value } from './encode.ts';
import { commandLine, hostNames } from './job-data.ts';
import { stringIn, type Infos, type Reader } from './reader.ts';
import type { Request } from './request.ts';
import { SPAWN_KEYS } from './spawn.ts';

const NAMESPACE_INFO = 'pmix.qry.nsinfo';

/** No name means every world of the job. Undefined if there is none of that name. */
function worldsNamed(job: PmiJob, name: string | undefined): readonly World[] | undefined {
  if (!name) return job.worlds;
  const world = job.worldNamed(name);
  return world && [world];
}

function namespaceInfo(job: PmiJob, qualifiers: Infos): ByteText | undefined {
  const infos = worldsNamed(job, stringIn(qualifiers, 'pmix.nspace'))?.map(({ name, apps }) => {
    const command = apps.map(commandLine).join(' : ');
    const facts = { 'pmix.nspace': value.string(name), 'pmix.cmd.line': value.string(command) };
    return info(NAMESPACE_INFO, value.infos(facts));
  });
  return infos && value.array(Type.info, infos);
}

/** Each gives an encoded value, or nothing if the qualifiers name something that does not exist. */
const QUERIES: ReadonlyMap<string, (job: PmiJob, qualifiers: Infos) => ByteText | undefined> = new Map([
  ['pmix.qry.keys', (): ByteText => value.string([...QUERIES.keys()].join(','))],
  ['pmix.qry.ns', ({ worlds }) => value.string(worlds.map(({ name }) => name).join(','))],
  [NAMESPACE_INFO, namespaceInfo],
  ['pmix.qry.spawn', () => value.string(SPAWN_KEYS.join(','))],
  // The launcher defines no process sets. MPI's own, such as mpi://WORLD, are the library's.
  ['pmix.qry.psetnum', () => value.size(0)],
  ['pmix.qry.psets', () => value.nullString],
]);

function readQuery(reader: Reader): [key: string, qualifiers: Infos][] {
  const keys = reader.repeat(reader.u32(), reader.string);
  const qualifiers = new Map(reader.repeat(reader.sized(), reader.info));
  return keys.map((key) => [key, qualifiers]);
}

export function query({ client, reader, reply }: Request): void {
  const asked = reader.list(() => readQuery(reader)).flat();
  if (asked.length > MAX_QUERY_KEYS) throw new ProtocolError(`a query of more than ${MAX_QUERY_KEYS} keys`);
  const answers = asked.flatMap(([key, qualifiers]) => {
    if (!QUERIES.has(key)) client.unsupported(`the PMIx query ${excerpt(key)}`);
    const answer = QUERIES.get(key)?.(client.job, qualifiers);
    return answer === undefined ? [] : info(key, answer);
  });
  if (answers.length > 0)
    return reply(answers.length < asked.length ? Status.partialSuccess : Status.ok, list(answers));
  reply(asked.some(([key]) => QUERIES.has(key)) ? Status.notFound : Status.notSupported);
}

export function resolveNodes({ client: { job }, reader, reply }: Request): void {
  const worlds = worldsNamed(job, reader.field(reader.string));
  if (!worlds) return reply(Status.invalidNamespace);
  const names = new Set(worlds.flatMap((world) => hostNames(job, world)));
  reply(Status.ok, field(string([...names].join(','))));
}

function peersOn(job: PmiJob, world: World, host: string): ByteText[] {
  // A library may ask about every host in turn.
  const vpidsByName = job.once('vpids by name', world, () =>
    groupBy(vpidsOf(world.layout), (vpid) => job.runtime.hostName(vpid)),
  );
  const ranks = (vpidsByName.get(host) ?? []).flatMap((vpid) => ranksOn(world.layout, vpid));
  return ranks.map((rank) => proc(world.name, rank));
}

/** The processes on a host; with no name, on this one. */
export function resolvePeers({ client: { job }, reader, reply }: Request): void {
  const host = reader.field(reader.string) || job.runtime.hostName(job.runtime.vpid);
  const worlds = worldsNamed(job, reader.field(reader.string));
  if (!worlds) return reply(Status.invalidNamespace);
  reply(Status.ok, list(worlds.flatMap((world) => peersOn(job, world, host))));
}
