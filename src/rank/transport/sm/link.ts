// The link to one rank on this host. Each direction is a ring that its writer makes on first use and hands
// over a Unix socket. The socket then wakes whoever sleeps, and tells of the peer's death.

import { defined } from '../../../core/assert.ts';
import { messageOf } from '../../../core/user-error.ts';
import type { Poller } from '../../progress/reactor.ts';
import { ABSTRACT, errorText, must, system, WOULD_BLOCK } from '../../system.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import { Retries } from '../retries.ts';
import { lostLink, type Endpoint, type Link, type Offer, type TransportContext } from '../transport.ts';
import { RingReader, ringSize, RingWriter } from './ring.ts';

const bell = new Uint8Array(256);
/** Fetching costs a system call and two more frames; below this, copying twice is quicker. */
const FETCH_FROM = 16 * 1024;

/** The pid at the other end of a socket, if that process is our own user's. */
export function pidOfOwnUser(socket: number): number | undefined {
  const credentials = new Uint32Array(3);
  const known = system.peerCredentials(socket, credentials) === 0;
  return known && credentials[1] === process.geteuid?.() ? credentials[0] : undefined;
}

export class SmLink implements Link, Poller {
  readonly transport = 'sm';
  readonly dataLimit: number;
  readonly eagerLimit: number;
  private writer: RingWriter | undefined = undefined;
  private reader: RingReader | undefined = undefined;
  private retries: Retries | undefined;
  private full = false;
  /** Zero if we cannot read the peer's memory. */
  private pid = 0;
  private readonly sockets = new Set<number>();

  constructor(
    private readonly context: TransportContext,
    private readonly peer: ModexEntry,
    private readonly endpoint: Endpoint,
    private readonly dataSize: number,
  ) {
    this.dataLimit = this.eagerLimit = dataSize / 4;
  }

  send(kind: number, word: number, bytes: Uint8Array, start: number, length: number): boolean {
    if (this.writer === undefined && (this.retries !== undefined || !this.connect())) return false;
    this.full = !defined(this.writer).write(kind, word, bytes, start, length);
    return !this.full;
  }

  offer(bytes: Uint8Array): Offer | undefined {
    if (!this.context.params.btl_sm_single_copy || bytes.length < FETCH_FROM) return undefined;
    return { key: [system.addressOf(bytes)], withdraw() {} };
  }

  fetch([address]: readonly number[], into: Uint8Array, done: (fetched: boolean) => void): void {
    for (let at = 0; this.pid !== 0 && at < into.length;) {
      const count = system.readProcess(this.pid, address! + at, into, at, into.length - at);
      if (count > 0) at += count;
      else {
        this.context.trace(5, `rank ${this.peer.rank}: no single copy: ${errorText(count)}`);
        this.pid = 0;
      }
    }
    done(this.pid !== 0);
  }

  poll(): boolean {
    const read = this.reader !== undefined && this.reader.read(this.endpoint);
    if (!this.full || !defined(this.writer).readerMoved()) return read;
    this.endpoint.writable();
    return true;
  }

  arm(): void {
    this.reader?.askForWakeUp();
    if (this.full) defined(this.writer).askForWakeUp();
  }

  /** Takes the ring that the peer writes to. */
  adopt(socket: number, pid: number, memory: ArrayBuffer): void {
    this.pid = pid;
    this.reader = new RingReader(memory, this.useAsBell(socket));
  }

  close(): void {
    for (const socket of this.sockets) this.context.reactor.closeDescriptor(socket);
  }

  private connect(): boolean {
    let socket = -1;
    let memory = -1;
    try {
      socket = must(system.connectTo(this.peer.sm!, ABSTRACT), 'reach its socket');
      if (pidOfOwnUser(socket) === undefined) throw new Error("its socket is another user's");
      memory = must(system.memoryCreate(ringSize(this.dataSize)), 'create shared memory');
      const mapped = must<ArrayBuffer>(system.memoryMap(memory), 'map shared memory');
      must(system.sendDescriptor(socket, this.context.contact.rank, memory), 'hand over shared memory');
      this.writer = new RingWriter(mapped, this.useAsBell(socket));
      return true;
    } catch (error) {
      if (socket >= 0) system.closeFd(socket);
      const again = (): void => {
        if (this.connect()) this.endpoint.writable();
      };
      this.retries ??= new Retries(this.context, this.peer);
      // A full backlog only means that the peer is busy.
      if (messageOf(error).includes('EAGAIN')) this.retries.postpone(messageOf(error), again);
      else this.retries.failed(`sm: ${messageOf(error)}`, again, '--mca btl ^sm does without shared memory');
      return false;
    } finally {
      if (memory >= 0) system.closeFd(memory);
    }
  }

  private useAsBell(socket: number): () => void {
    const { context, peer } = this;
    this.sockets.add(socket);
    context.reactor.watch(socket, () => {
      const count = system.receiveBytes(socket, bell, 0, bell.length);
      if (count > 0 || count === WOULD_BLOCK) return;
      context.reactor.forget(socket);
      context.fail(lostLink('consequence', peer, 'sm: the peer has gone'));
    });
    return () => void system.sendBytes(socket, bell, 0, 1);
  }
}
