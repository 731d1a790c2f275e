// The PMI-1 server, with version 1.2's barriers over a group and our own ranks' `initack` and `note`.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import type { ProcId } from '../../core/ids.ts';
import { contains, parseRanges, toRanges, type Ranges } from '../../core/ranges.ts';
import { appIndexOf } from '../../core/world.ts';
import type { Client, Connection, Protocol } from '../connection.ts';
import { abortEvent, required, type Request } from '../fields.ts';
import { procsOf, type PmiJob } from '../job.ts';
import * as kvs from '../kvs.ts';
import { excerpt, MAX_LINE_BYTES, ProtocolError } from '../limits.ts';
import { MAX_VALUE_BYTES } from '../mapping.ts';
import { pmi2Protocol } from '../pmi2/protocol.ts';
import { formatLine, parseLine, unescapeMessage, type Fields } from './codec.ts';
import { SPAWN_LINE, spawnProtocol } from './spawn.ts';

type Reply = (cmd: string, fields?: Fields) => void;
type Handler = (client: Client, request: Request, reply: Reply) => void;

const outcome = (ok: boolean, msg: string): Fields => (ok ? { rc: 0, msg: 'success' } : { rc: -1, msg });
const messageOf = (request: Request): string => unescapeMessage(readable(request.get('message') ?? ''));

function groupMembers({ job, world, proc }: Client, group: string): Ranges {
  if (group === 'WORLD') return procsOf(world);
  const ranks = group === 'NODE' ? toRanges(job.localRanks(world)) : (parseRanges(group) ?? []);
  const members = ranks.map(([first, last]) => [world.firstProc + first, world.firstProc + last] as const);
  if (!contains(members, proc) || defined(ranks.at(-1))[1] >= world.size)
    throw new ProtocolError(`a barrier over ${excerpt(group)}, which is not a group of ranks that it is in`);
  return members;
}

const SUBVERSION = 2;

/**
 * The subversion of PMI-1 to answer with, which is the lower of the client's and ours. Flux fails on any other.
 * But MPICH 5 offers 1 and needs to hear 2 for sessions and threads, and nothing that it sends tells it from Flux.
 * So we give both. Clients take the first that they find, and only MPICH knows that a backslash escapes a space:
 * it reads the lower one as part of the value of `offered`.
 */
function subversionFields(request: Request): Fields {
  const offered = Number(request.get('pmi_subversion'));
  if (offered !== 0 && offered !== 1) return { pmi_subversion: SUBVERSION };
  return { offered: `\\ pmi_subversion=${offered}`, pmi_subversion: SUBVERSION };
}

const HANDLERS: Readonly<Record<string, Handler>> = {
  init(client, request, reply) {
    const { connection } = client;
    const version = required(request, 'pmi_version');
    if (version === '1') kvs.initialize(client);
    else if (version === '2') connection.protocol = pmi2Protocol(client, connection.protocol);
    else return connection.fail(`uses PMI version ${excerpt(version)}; this launcher serves 1 and 2`);
    const subversion = version === '1' ? subversionFields(request) : { pmi_subversion: 0 };
    reply('response_to_init', { pmi_version: version, ...subversion });
  },
  finalize(client, _request, reply) {
    client.report({ kind: 'finalized' });
    reply('finalize_ack');
  },
  abort: (client, request) => client.report(abortEvent(request, messageOf(request))),
  note: (client, request) => client.report({ kind: 'note', text: messageOf(request) }),

  get_maxes: (_client, _request, reply) =>
    reply('maxes', { kvsname_max: 256, keylen_max: 64, vallen_max: MAX_VALUE_BYTES }),
  get_appnum: ({ world, rank }, _request, reply) => reply('appnum', { appnum: appIndexOf(world, rank) }),
  get_my_kvsname: ({ world }, _request, reply) => reply('my_kvsname', { kvsname: world.name }),
  get_universe_size: ({ world }, _request, reply) =>
    reply('universe_size', { size: world.isUniverseOpen ? -1 : world.universeSize }),

  put(client, request, reply) {
    const isOwn = (request.get('kvsname') ?? client.world.name) === client.world.name;
    if (isOwn) kvs.put(client, required(request, 'key'), required(request, 'value'));
    reply('put_result', outcome(isOwn, 'not_your_kvs'));
  },
  get(client, request, reply) {
    const world = client.job.worldNamed(request.get('kvsname') ?? client.world.name);
    kvs.get(client, world, required(request, 'key'), (value) =>
      reply('get_result', { ...outcome(value !== undefined, 'key_not_found'), value: value ?? 'unknown' }),
    );
  },
  barrier_in(client, request, reply) {
    const [group = '', tag] = (request.get('group') ?? 'WORLD').split(':');
    if (tag !== undefined && !/^-?\d{1,10}$/.test(tag))
      throw new ProtocolError(`the barrier tag ${excerpt(tag)}`);
    const name = Number(tag) ? `barrier ${tag}` : 'barrier';
    kvs.barrier(client, name, groupMembers(client, group), () => reply('barrier_out', { tag }));
  },

  publish_name: (client, request, reply) =>
    kvs.publish(client, required(request, 'service'), required(request, 'port'), (ok) =>
      reply('publish_result', outcome(ok, 'key_already_present')),
    ),
  unpublish_name: (client, request, reply) =>
    kvs.unpublish(client, required(request, 'service'), (ok) =>
      reply('unpublish_result', outcome(ok, 'service_not_found')),
    ),
  lookup_name: (client, request, reply) =>
    kvs.lookup(client, required(request, 'service'), (port) =>
      reply('lookup_result', { ...outcome(port !== undefined, 'service_not_found'), port }),
    ),
};

function measure(input: ByteText): number {
  const length = input.indexOf('\n') + 1 || input.length + 1;
  if (length > MAX_LINE_BYTES) throw new ProtocolError(`a line of more than ${MAX_LINE_BYTES >> 20} MiB`);
  return length;
}

export function pmi1Protocol(client: Client): Protocol {
  const reply: Reply = (cmd, fields) => client.connection.write(formatLine(cmd, { rc: 0, ...fields }));
  let aborted = false;

  function handle(line: ByteText): void {
    // MPICH's abort message may run over several lines.
    if (aborted) return;
    if (line === SPAWN_LINE) {
      client.connection.protocol = spawnProtocol(client, protocol);
      return;
    }
    if (!line.startsWith('cmd='))
      throw new ProtocolError(`${excerpt(line.slice(0, -1))} on its PMI descriptor`);
    const request = parseLine(line.slice(0, -1));
    const cmd = required(request, 'cmd');
    aborted = cmd === 'abort';
    client.trace?.(
      10,
      `PMI-1 ${excerpt(`${cmd} ${request.get('key') ?? request.get('group') ?? ''}`.trim())}`,
    );
    if (Object.hasOwn(HANDLERS, cmd)) return defined(HANDLERS[cmd])(client, request, reply);
    client.unsupported(`PMI-1 ${excerpt(cmd)}`);
    reply(`${cmd}_result`, outcome(false, 'not_supported'));
  }

  const protocol = { name: 'PMI-1', measure, handle };
  return protocol;
}

/** Our own ranks name their world. Under -pmi-port, MPICH gives only its PMI_ID, which counts through the job. */
function claimedProc(job: PmiJob, request: Request): ProcId | undefined {
  const id = parseInt(required(request, 'pmiid'));
  if (request.has('kvsname') || !job.runtime.pmiPort) return job.localProc(required(request, 'kvsname'), id);
  const world = job.worlds.findLast(({ firstProc }) => firstProc <= id);
  return world && job.localProc(world.name, id - world.firstProc);
}

/** A client on the port first says who it is. */
export function pmi1Greeting(connection: Connection): Protocol {
  function handle(line: ByteText): void {
    const request = parseLine(line.slice(0, -1));
    const proc = claimedProc(connection.job, request);
    const known = request.get('cmd') === 'initack' && proc !== undefined;
    connection.write(formatLine('initack', { rc: known ? 0 : -1 }));
    if (!known) return connection.fail("named no process of this host's");
    const client = connection.identify(proc);
    connection.protocol = pmi1Protocol(client);
    if (request.has('kvsname')) return;
    for (const fields of [{ size: client.world.size }, { rank: client.rank }, { debug: 0 }])
      connection.write(formatLine('set', fields));
  }
  return { name: 'PMI-1', measure, handle };
}
