// The PMI servers of one job on several hosts, joined in memory, and raw clients for them.

import { compressLayout } from '../../src/core/layout.ts';
import { countOf, formatRanges } from '../../src/core/ranges.ts';
import { field, frame, list, proc as encodeProc, string, u32, u8 } from '../../src/pmi/pmix/encode.ts';
import { COMMANDS, HEADER_BYTES } from '../../src/pmi/pmix/constants.ts';
import { parseLine } from '../../src/pmi/pmi1/codec.ts';
import { createPmiServer } from '../../src/pmi/server.ts';

export function makeWorld(vpids, more = {}) {
  const { index = 0, size = vpids.length } = more;
  return {
    index,
    name: `job@${index + 1}`,
    firstProc: 0,
    size,
    universeSize: size,
    apps: [{ argv: ['program'], cwd: '/', env: [], searchPath: [], size }],
    layout: compressLayout(vpids),
    bindings: [],
    oversubscribed: [],
    ...more,
  };
}

export class Hosts {
  events = [];
  traced = [];
  removed = [];
  /** Each has the `request`, and the `done` that answers it. */
  asked = [];
  timers = [];
  fetches = 0;
  gatheredBytes = 0;
  #collectives = new Map();
  #serial = 0;

  /** `vpids` gives each rank's host. `world` and `runtime` are set over the usual ones. */
  constructor(vpids, world = {}, runtime = {}) {
    this.vpids = vpids;
    this.world = makeWorld(vpids, world);
    this.servers = Array.from({ length: Math.max(...vpids) + 1 }, (_, vpid) =>
      createPmiServer({
        vpid,
        topology: [],
        tmpDir: '/tmp/job',
        shmDir: '/dev/shm/job',
        port: 5000 + vpid,
        transportKey: '0123456789abcdef'.repeat(2),
        clock: { after: (milliseconds, action) => (this.timers.push({ milliseconds, action }), () => {}) },
        trace: { pmix: (_level, text) => this.traced.push(text) },
        hostName: (vpid) => `node${vpid}`,
        join: (...call) => this.#join(...call),
        fetch: (owner, request, done) => (this.fetches++, this.servers[owner].serve(request, done)),
        ask: (proc, request, done) => this.asked.push({ proc, request, done }),
        report: (proc, event) => {
          this.events.push({ proc, ...event });
          event.printed?.();
        },
        holds: () => false,
        shareTopology: (_proc, _user, done) => done(),
        removeAtEnd: (path) => this.removed.push(path),
        ...runtime,
      }),
    );
    for (const server of this.servers) server.addWorld(this.world);
  }

  #join(proc, { name, members }, data, done) {
    const key = `${name} ${formatRanges(members)}`;
    const arrivals = [...(this.#collectives.get(key) ?? []), { proc, data, done }];
    this.#collectives.set(key, arrivals);
    if (arrivals.length < countOf(members)) return;
    this.#collectives.delete(key);
    const gathered = { parts: arrivals.flatMap(({ data }) => (data ? [data] : [])), serial: ++this.#serial };
    for (const part of gathered.parts) this.gatheredBytes += part.length;
    for (const { done } of arrivals) done(gathered);
  }

  eventsOf(kind) {
    return this.events.filter((event) => event.kind === kind);
  }

  /** A raw client: on `proc`'s descriptor or, without one, on the host's port. */
  connect(vpid, proc) {
    const client = { replies: [], isClosed: false };
    const socket = {
      write: (bytes) => client.replies.push(Buffer.from(bytes).toString('latin1')),
      close: () => (client.isClosed = true),
    };
    const session = this.servers[vpid].connect(socket, proc);
    /** Gives the reply, if one came at once. */
    client.send = (text) => {
      const before = client.replies.length;
      session.data(Buffer.from(text, 'latin1'));
      return client.replies[before];
    };
    return client;
  }

  /** An initialized PMI-1 client, whose `ask` gives a reply's fields. */
  pmi1(rank) {
    const client = this.connect(this.vpids[rank], rank);
    const fieldsOf = (line) => line && Object.fromEntries(parseLine(line.slice(0, -1)));
    client.ask = (line) => fieldsOf(client.send(`cmd=${line}\n`));
    client.last = () => fieldsOf(client.replies.at(-1));
    client.ask('init pmi_version=1 pmi_subversion=1');
    return client;
  }

  pmi2(rank) {
    const client = this.connect(this.vpids[rank], rank);
    client.ask = (body) => client.send(pmi2Message(body))?.slice(6);
    client.send('cmd=init pmi_version=2 pmi_subversion=0\n');
    client.ask('fullinit;');
    return client;
  }

  /** A connected PMIx client, whose `ask` gives a reply's `status` and `body`. */
  pmix(rank, options) {
    const client = this.connect(this.vpids[rank]);
    const read = (reply) =>
      reply && {
        status: Buffer.from(reply, 'latin1').readInt32BE(HEADER_BYTES + 4),
        body: reply.slice(HEADER_BYTES),
      };
    client.ask = (command, body) => read(client.send(pmixMessage(command, body)));
    client.last = () => read(client.replies.at(-1));
    client.send(pmixHandshake(this.world.name, rank, options));
    return client;
  }
}

export const pmi2Message = (body) => `${String(body.length + 4).padEnd(6)}cmd=${body}`;
export const pmixMessage = (command, body = '') => frame(100, field(u8(COMMANDS.indexOf(command))) + body);

export function pmixHandshake(namespace, rank, { version = '5.0.8', encoding = 'v3', flag = 0 } = {}) {
  const body = `native\0${u32(0)}${u8(flag)}${namespace}\0${u32(rank)}${version}\0${encoding}\0\x01hash\0`;
  return Buffer.from(new Uint32Array([-1, -1, body.length, 0]).buffer).toString('latin1') + body;
}

export const infos = (values = {}) =>
  list(Object.entries(values).map(([key, value]) => string(key) + u32(0) + value));
export const procs = (namespace, ...ranks) => list(ranks.map((rank) => encodeProc(namespace, rank)));
