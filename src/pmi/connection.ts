// One client's socket: cuts its bytes into messages, and fails it when it breaks the protocol.

import { bytesOf, type ByteText } from '../core/byte-text.ts';
import type { ProcId, Rank } from '../core/ids.ts';
import type { ClientEvent, ClientHandler, ClientSocket, HnpReply, HnpRequest } from '../core/pmi-runtime.ts';
import { worldOf, type World } from '../core/world.ts';
import { textOf } from './bytes.ts';
import type { PmiJob } from './job.ts';
import { MAX_PENDING_REQUESTS, ProtocolError } from './limits.ts';

export interface Protocol {
  readonly name: string;
  /** The length of the first message of `input` or, if that cannot be told yet, any more than it has. */
  measure(input: ByteText): number;
  handle(message: ByteText): void;
}

export class Connection implements ClientHandler {
  protocol: Protocol;
  private client?: Client;
  private input: ByteText = '';
  /** Input is not looked at before it is this long, so a large message is joined only once. */
  private needed = 1;
  private open = true;

  constructor(
    readonly job: PmiJob,
    private readonly socket: ClientSocket,
    begin: (connection: Connection) => Protocol,
  ) {
    this.protocol = begin(this);
  }

  identify(proc: ProcId): Client {
    this.client = new Client(this, proc);
    return this.client;
  }

  data(bytes: Uint8Array): void {
    if (!this.open) return;
    this.input += textOf(bytes);
    try {
      while (this.open && this.input.length >= this.needed) {
        if (this.client && this.job.runtime.holds(this.client.proc, () => this.data(new Uint8Array())))
          return;
        this.needed = this.protocol.measure(this.input);
        if (this.needed > this.input.length) break;
        const message = this.input.slice(0, this.needed);
        this.input = this.input.slice(this.needed);
        this.needed = 1;
        this.protocol.handle(message);
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.fail(`broke the ${this.protocol.name} protocol: it sent ${error.message}`);
    }
  }

  closed(): void {
    if (this.open && this.client?.isInitialized) this.client.report({ kind: 'disconnected' });
    this.open = false;
    this.input = '';
  }

  write(message: ByteText): void {
    if (this.open) this.socket.write(bytesOf(message));
  }

  /** Fails the job if the client is one of its processes, and otherwise only the connection. */
  fail(reason: string): void {
    if (this.client) this.client.report({ kind: 'protocol-error', reason });
    else this.job.runtime.trace.pmix?.(1, `dropped a connection that ${reason}`);
    this.open = false;
    this.closed();
    this.socket.close();
  }
}

/** A connection that is known to be one of this host's processes. */
export class Client {
  readonly job: PmiJob;
  readonly world: World;
  readonly rank: Rank;
  isInitialized = false;
  private pending = 0;

  constructor(
    readonly connection: Connection,
    readonly proc: ProcId,
  ) {
    this.job = connection.job;
    this.world = worldOf(this.job.worlds, proc);
    this.rank = proc - this.world.firstProc;
  }

  report(event: ClientEvent): void {
    if (event.kind === 'initialized' || event.kind === 'finalized')
      this.isInitialized = event.kind === 'initialized';
    this.job.runtime.report(this.proc, event);
  }

  /** Undefined when tracing is off, so that `client.trace?.(...)` builds no text. */
  get trace(): ((level: number, text: string) => void) | undefined {
    const { pmix } = this.job.runtime.trace;
    return pmix && ((level, text) => pmix(level, `process ${this.proc}: ${text}`));
  }

  unsupported(request: string): void {
    this.trace?.(1, `${request} is not supported`);
  }

  ask(request: HnpRequest, answer: (reply: HnpReply) => void): void {
    this.job.runtime.ask(this.proc, request, this.later(answer));
  }

  /** Wraps the answer to a request that may have to wait. Only the first call counts. */
  later<Result>(answer: (result: Result) => void, waitingFor?: string): (result: Result) => void {
    this.pending++;
    if (this.pending > MAX_PENDING_REQUESTS)
      throw new ProtocolError(`more than ${MAX_PENDING_REQUESTS} requests that wait for an answer`);
    if (waitingFor) this.report({ kind: 'note', text: waitingFor });
    let answered = false;
    return (result) => {
      if (answered) return;
      answered = true;
      this.pending--;
      if (waitingFor) this.report({ kind: 'note', text: '' });
      answer(result);
    };
  }
}
