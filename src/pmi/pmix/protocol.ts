// The PMIx server: frames, and the table of commands.

import type { ByteText } from '../../core/byte-text.ts';
import type { World } from '../../core/world.ts';
import type { Client, Protocol } from '../connection.ts';
import { MAX_FRAME_BYTES, ProtocolError } from '../limits.ts';
import { connect, constructGroup, disconnect, fence } from './collectives.ts';
import { COMMANDS, HEADER_BYTES, Status, type Command } from './constants.ts';
import { frame, status } from './encode.ts';
import { registerEvents } from './events.ts';
import { jobData, topologyValue } from './job-data.ts';
import { commit, forgetCommitted, get, refresh } from './modex.ts';
import { lookup, publish, unpublish } from './names.ts';
import { query, resolveNodes, resolvePeers } from './queries.ts';
import { Reader, UnsupportedType } from './reader.ts';
import { abort, finalize, jobControl, log } from './reports.ts';
import type { JoinedCall, Request } from './request.ts';
import { spawn } from './spawn.ts';

const acknowledge = ({ reply }: Request): void => reply(Status.ok);

const HANDLERS: Partial<Record<Command, (request: Request) => void>> = {
  abort,
  commit,
  fence,
  get,
  finalize,
  publish,
  lookup,
  unpublish,
  spawn,
  connect,
  disconnect,
  log,
  query,
  refresh,
  'resolve peers': resolvePeers,
  'resolve nodes': resolveNodes,
  'job control': jobControl,
  'group construct': constructGroup,
  'group destruct': acknowledge,
  'register events': registerEvents,
  // It takes no reply, so the client's next request would wait 40 ms for our delayed TCP acknowledgement.
  // Clients ignore an empty notification, which carries one at once.
  'deregister events': ({ client }) => client.connection.write(frame(0, '')),
};

function measure(input: ByteText): number {
  if (input.length < HEADER_BYTES) return HEADER_BYTES;
  const length = new Reader(input.slice(8, 12)).u32();
  if (length > MAX_FRAME_BYTES)
    throw new ProtocolError(`a message of ${length} bytes, where the limit is ${MAX_FRAME_BYTES >> 20} MiB`);
  return HEADER_BYTES + length;
}

/** From version 5 on, PMIx_Init scans the machine unless the topology comes with the job's data. */
function sendJobData(client: Client, version: readonly number[], send: (body: ByteText) => void): void {
  const { job, world, proc } = client;
  if ((version[0] ?? 0) < 5) return send(jobData(job, world));
  const answer = client.later((xml?: ByteText) => send(jobData(job, world) + topologyValue(xml)));
  job.runtime.shareTopology(proc, 'openmpi', answer);
}

export function pmixProtocol(client: Client, version: readonly number[]): Protocol {
  const introduced = new Set<World>();
  const joined = new Set<JoinedCall>();
  forgetCommitted(client);
  client.report({ kind: 'initialized', pmix: true });

  function handle(message: ByteText): void {
    // A heartbeat has no body and takes no reply.
    if (message.length === HEADER_BYTES) return;
    const tag = new Reader(message.slice(4, 8)).u32();
    const send = (body: ByteText): void => client.connection.write(frame(tag, body));
    const reply = (code: number, data = ''): void => send(status(code) + data);
    const reader = new Reader(message.slice(HEADER_BYTES));
    const number = reader.field(reader.u8);
    const command = COMMANDS[number];
    client.trace?.(10, `PMIx ${command ?? number}, ${message.length} bytes`);
    if (command === 'job data') return sendJobData(client, version, send);

    let refused = `PMIx ${command ?? `command ${number}`}`;
    try {
      const handler = command && HANDLERS[command];
      if (handler) return handler({ client, version, introduced, joined, reader, reply });
    } catch (error) {
      if (!(error instanceof UnsupportedType)) throw error;
      refused += ` with ${error.message}`;
    }
    client.unsupported(refused);
    reply(Status.notSupported);
  }

  return { name: 'PMIx', measure, handle };
}
