// A rank's line to its launcher, in PMI-1. Requests block, since a blocking send may need a peer's modex entry;
// only the barrier, which waits for other ranks, is answered later.

import { defined } from '../../core/assert.ts';
import { UserError } from '../../core/user-error.ts';
import { formatLine, parseLine, type Fields } from '../../pmi/pmi1/codec.ts';
import { Step, type Operation } from '../progress/operation.ts';
import type { Reactor } from '../progress/reactor.ts';
import { errorText, must, READABLE, system, WOULD_BLOCK, WRITABLE } from '../system.ts';

type Reply = Map<string, string>;

export class PmiClient {
  private readonly chunk = Buffer.alloc(4096);
  private partial = '';
  private readonly replies: Reply[] = [];
  private inBarrier: Operation | undefined;
  private kvsname = '';
  private hasPut = false;

  /** `ours` says that the launcher is orte-ts, which takes notes and prints an abort's message. */
  private constructor(
    private readonly fd: number,
    readonly ours: boolean,
    private readonly reactor: Reactor,
    private readonly lost: (why: string) => never,
  ) {}

  /** Undefined if no launcher started us. */
  static connect(
    env: NodeJS.ProcessEnv,
    reactor: Reactor,
    lost: (why: string) => never,
  ): PmiClient | undefined {
    const ours = env.ORTE_JOB !== undefined;
    if (!ours && env.PMI_FD === undefined) {
      const size = Number(env.OMPI_COMM_WORLD_SIZE ?? 1);
      if (size === 1) return undefined;
      throw new UserError(
        `this is one of ${size} ranks, but its launcher offers no PMI-1; use the mpirun of orte-ts`,
      );
    }
    // Our own daemon is reached by its port, since wrappers such as npx drop inherited descriptors.
    const port = Number(/:(\d+)$/.exec(env.PMIX_SERVER_URI3 ?? '')?.[1] ?? 0);
    const fd = ours ? must<number>(system.connectTo('127.0.0.1', port), 'reach mpirun') : Number(env.PMI_FD);
    const client = new PmiClient(fd, ours, reactor, lost);
    if (ours) {
      system.tuneTcp(fd, 7200, 75, 9);
      client.ask('initack', { kvsname: env.PMIX_NAMESPACE, pmiid: env.PMIX_RANK });
    }
    client.ask('init', { pmi_version: 1, pmi_subversion: 1 });
    client.kvsname = client.ask('get_my_kvsname').get('kvsname') ?? '';
    reactor.watch(fd, () => client.read());
    return client;
  }

  put(key: string, value: string): void {
    this.hasPut = true;
    this.ask('put', { kvsname: this.kvsname, key, value });
  }

  get(key: string): string {
    // A peer that has left the barrier can call on us before our own host has heard what was put.
    while (this.hasPut && this.inBarrier?.done === false) this.awaitLine('barrier_in', -1);
    return this.ask('get', { kvsname: this.kvsname, key }).get('value') ?? '';
  }

  /** What was put before it can be got after it. */
  barrier(name: string): Operation {
    this.tell('barrier_in');
    return (this.inBarrier = new Step(name));
  }

  note(message: string): void {
    if (this.ours) this.tell('note', { message });
  }

  /** Waits to be killed, so that peers do not see us go before the launcher has heard why. */
  abort(exitcode: number, message: string, timeoutMs: number): void {
    this.tell('abort', { exitcode, message: this.ours ? message : undefined });
    const deadline = performance.now() + timeoutMs;
    while (system.waitFor(this.fd, READABLE, Math.max(0, deadline - performance.now())) !== 0) {
      const count = system.receiveBytes(this.fd, this.chunk, 0, this.chunk.length);
      if (count <= 0 && count !== WOULD_BLOCK) return;
    }
  }

  finalize(timeoutMs: number): void {
    this.ask('finalize', {}, timeoutMs);
    this.reactor.closeDescriptor(this.fd);
  }

  private tell(cmd: string, fields?: Fields): void {
    const line = Buffer.from(formatLine(cmd, fields));
    for (let at = 0; at < line.length;) {
      const count = system.sendBytes(this.fd, line, at, line.length - at);
      if (count === WOULD_BLOCK) system.waitFor(this.fd, WRITABLE, -1);
      else if (count < 0) this.lost(errorText(count));
      else at += count;
    }
  }

  private ask(cmd: string, fields?: Fields, timeoutMs = -1): Reply {
    this.tell(cmd, fields);
    while (this.replies.length === 0) this.awaitLine(cmd, timeoutMs);
    const reply = defined(this.replies.shift());
    if ((reply.get('rc') ?? '0') === '0') return reply;
    throw new UserError(
      `the launcher refused ${cmd} ${fields?.key ?? ''}: ${reply.get('msg') ?? 'no reason given'}`,
    );
  }

  private awaitLine(after: string, timeoutMs: number): void {
    if (system.waitFor(this.fd, READABLE, timeoutMs) === 0) this.lost(`no answer to ${after}`);
    this.read();
  }

  private read(): void {
    const count = system.receiveBytes(this.fd, this.chunk, 0, this.chunk.length);
    if (count === WOULD_BLOCK) return;
    if (count <= 0) this.lost(count === 0 ? 'it closed the connection' : errorText(count));
    const lines = (this.partial + this.chunk.toString('latin1', 0, count)).split('\n');
    this.partial = defined(lines.pop());
    for (const reply of lines.map(parseLine)) {
      if (reply.get('cmd') !== 'barrier_out') this.replies.push(reply);
      else {
        this.hasPut = false;
        this.inBarrier?.finish();
      }
    }
  }
}
