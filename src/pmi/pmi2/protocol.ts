// The PMI-2 server, which a client reaches through a PMI-1 `init` for version 2.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { appIndexOf, worldOf } from '../../core/world.ts';
import type { Client, Protocol } from '../connection.ts';
import { abortEvent, numbered, numberedPairs, required, type Request } from '../fields.ts';
import { procsOf } from '../job.ts';
import * as kvs from '../kvs.ts';
import { excerpt } from '../limits.ts';
import type { Fields } from '../pmi1/codec.ts';
import { pmiSpawnRequest, spawnWorld } from '../spawn.ts';
import { formatMessage, measureMessage, parseMessage } from './codec.ts';

/** `programs` holds the fields after each `subcmd`. */
type Handler = (
  client: Client,
  request: Request,
  reply: (fields?: Fields) => void,
  programs: Request[],
) => void;

const outcome = (ok: boolean, errmsg: string): Fields => (ok ? {} : { rc: -1, errmsg });
const found = (value?: ByteText): Fields => ({ found: value === undefined ? 'FALSE' : 'TRUE', value });
const nodeKey = ({ world }: Client, request: Request): string =>
  `node ${world.index} ${required(request, 'key')}`;

const HANDLERS: Readonly<Record<string, Handler>> = {
  fullinit(client, _request, reply) {
    const { job, world, rank } = client;
    kvs.initialize(client);
    reply({
      'pmi-version': 2,
      'pmi-subversion': 0,
      rank,
      size: world.size,
      appnum: appIndexOf(world, rank),
      'spawner-jobid': world.spawn && worldOf(job.worlds, world.spawn.parent).name,
      debugged: 'FALSE',
      pmiverbose: 'FALSE',
    });
  },
  finalize(client, _request, reply) {
    client.report({ kind: 'finalized' });
    reply();
  },
  abort(client, request) {
    const message = readable(request.get('msg') ?? request.get('message') ?? '');
    client.report(abortEvent(request, message));
  },
  'job-getid': ({ world }, _request, reply) => reply({ jobid: world.name }),

  'kvs-put'(client, request, reply) {
    kvs.put(client, required(request, 'key'), required(request, 'value'));
    reply();
  },
  'kvs-fence': (client, _request, reply) =>
    kvs.barrier(client, 'barrier', procsOf(client.world), () => reply()),
  'kvs-get'(client, request, reply) {
    const world = client.job.worldNamed(request.get('jobid') || client.world.name);
    kvs.get(client, world, required(request, 'key'), (value) => reply(found(value)));
  },

  'info-getjobattr'(client, request, reply) {
    const key = required(request, 'key');
    const { world } = client;
    if (key !== 'universeSize') return kvs.get(client, world, key, (value) => reply(found(value)));
    reply(found(world.isUniverseOpen ? undefined : String(world.universeSize)));
  },
  'info-putnodeattr'(client, request, reply) {
    client.job.store.put(client.proc, nodeKey(client, request), required(request, 'value'));
    reply();
  },
  'info-getnodeattr'(client, request, reply) {
    const { store } = client.job;
    const key = nodeKey(client, request);
    if (request.get('wait')?.toUpperCase() !== 'TRUE') return reply(found(store.get(key)));
    const what = `the node attribute ${excerpt(required(request, 'key'))}`;
    store.await(
      key,
      undefined,
      client.later((value) => reply(found(value)), what),
    );
  },

  'name-publish': (client, request, reply) =>
    kvs.publish(client, required(request, 'name'), required(request, 'port'), (ok) =>
      reply(outcome(ok, 'the name is taken')),
    ),
  'name-unpublish': (client, request, reply) =>
    kvs.unpublish(client, required(request, 'name'), (ok) => reply(outcome(ok, 'no such name'))),
  // Slurm's client reads `value`, and MPICH's reads `port`.
  'name-lookup': (client, request, reply) =>
    kvs.lookup(client, required(request, 'name'), (port) =>
      reply({ ...outcome(port !== undefined, 'no such name'), ...found(port), port }),
    ),

  spawn(client, request, reply, programs) {
    const apps = programs.map((program) => ({
      argv: [required(program, 'subcmd'), ...numbered(program, 'argv')],
      size: Number(required(program, 'maxprocs')),
      info: new Map(numberedPairs(program, 'infokey', 'infoval')),
    }));
    spawnWorld(client, pmiSpawnRequest(apps, numberedPairs(request, 'ppkey', 'ppval')), (world) =>
      reply({ ...outcome(world !== undefined, 'spawn failed'), jobid: world?.name }),
    );
  },
};

/** After `finalize` the descriptor goes back to `outer`, for the next program that the rank runs. */
export function pmi2Protocol(client: Client, outer: Protocol): Protocol {
  function handle(message: ByteText): void {
    const request = new Map<string, ByteText>();
    const programs: Map<string, ByteText>[] = [];
    for (const [key, value] of parseMessage(message)) {
      if (key === 'subcmd') programs.push(new Map());
      (key === 'thrid' ? request : (programs.at(-1) ?? request)).set(key, value);
    }
    const cmd = required(request, 'cmd');
    const reply = (fields?: Fields): void =>
      client.connection.write(
        formatMessage(`${cmd}-response`, { thrid: request.get('thrid'), rc: 0, ...fields }),
      );
    client.trace?.(10, `PMI-2 ${excerpt(cmd)}`);
    if (cmd === 'finalize') client.connection.protocol = outer;
    if (Object.hasOwn(HANDLERS, cmd)) return defined(HANDLERS[cmd])(client, request, reply, programs);
    client.unsupported(`PMI-2 ${excerpt(cmd)}`);
    reply(outcome(false, 'not supported'));
  }
  return { name: 'PMI-2', measure: measureMessage, handle };
}
