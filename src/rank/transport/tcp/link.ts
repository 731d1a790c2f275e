// The TCP link to one rank. It writes to the first connection that it gets and reads from all, so when two
// ranks dial each other at the same moment there is nothing to settle.

import { constants } from 'node:os';
import { READABLE, system, WOULD_BLOCK, WRITABLE } from '../../system.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import { lostLink, type Endpoint, type Link, type TransportContext } from '../transport.ts';
import type { Dialler } from './dialler.ts';
import { whyClosed } from './exchange.ts';
import { EAGER_LIMIT, FrameReader, HEADER_SIZE } from './frame-reader.ts';

const header = Buffer.alloc(HEADER_SIZE);
const { ECONNRESET, EPIPE } = constants.errno;

export class TcpLink implements Link {
  readonly transport = 'tcp';
  readonly eagerLimit = EAGER_LIMIT;
  readonly dataLimit = 4 * 1024 * 1024;
  private readonly sockets = new Map<number, (events: number) => void>();
  private out = -1;
  /** Reads the connection that the peer last wrote to. */
  private readLatest: (() => boolean) | undefined = undefined;
  private dialler: Dialler | undefined;
  /** How much of the frame that was last refused has gone. */
  private sent = 0;
  private broken = false;

  constructor(
    private readonly context: TransportContext,
    private readonly peer: ModexEntry,
    private readonly endpoint: Endpoint,
    private readonly dial: () => Dialler,
  ) {}

  send(kind: number, word: number, bytes: Uint8Array, start: number, length: number): boolean {
    if (this.broken) return false;
    if (this.out < 0) {
      this.dialler ??= this.dial();
      return false;
    }
    header.writeInt32LE(kind, 0);
    header.writeInt32LE(word, 4);
    header.writeInt32LE(length, 8);
    const inHeader = Math.min(this.sent, HEADER_SIZE);
    const inBody = this.sent - inHeader;
    const count = system.sendBoth(
      this.out,
      header,
      inHeader,
      HEADER_SIZE - inHeader,
      bytes,
      start + inBody,
      length - inBody,
    );
    if (count === HEADER_SIZE + length - this.sent) {
      this.sent = 0;
      return true;
    }
    if (count < 0 && count !== WOULD_BLOCK) this.ended(this.out, count);
    else {
      this.sent += Math.max(count, 0);
      this.watch(this.out, READABLE | WRITABLE);
    }
    return false;
  }

  peek(): boolean {
    return this.readLatest !== undefined && !this.broken && this.readLatest();
  }

  /** Takes a connection whose other end has proved itself. */
  adopt(fd: number): void {
    // Within one machine nothing is congested, and a default such as BBR would pace packets all the same.
    if (this.peer.machine === this.context.contact.machine) system.setCongestionControl(fd, 'reno');
    const reader = new FrameReader(this.endpoint, (into, at, length) =>
      system.receiveBytes(fd, into, at, length),
    );
    const read = (): boolean => {
      const count = reader.read();
      if (count > 0) this.readLatest = read;
      else if (count !== WOULD_BLOCK) this.ended(fd, count);
      return count > 0;
    };
    this.sockets.set(fd, (events) => {
      if (events & WRITABLE) {
        this.watch(fd, READABLE);
        this.endpoint.writable();
      }
      if (events !== WRITABLE) read();
    });
    this.watch(fd, READABLE);
    if (this.out >= 0) return;
    this.out = fd;
    this.dialler?.stop();
    this.endpoint.writable();
  }

  /** The kernel would go on for a quarter of an hour. A peer that is only slow to read still acknowledges. */
  checkForSilence(): void {
    const count = this.out < 0 || this.broken ? 0 : system.retransmissions(this.out);
    if (count >= this.context.params.btl_tcp_retry_count)
      this.lose('link', `no answer to ${count} retransmissions`);
  }

  close(): void {
    this.dialler?.close();
    for (const fd of this.sockets.keys()) this.context.reactor.closeDescriptor(fd);
  }

  private watch(fd: number, events: number): void {
    this.context.reactor.watch(fd, this.sockets.get(fd)!, events);
  }

  private ended(fd: number, result: number): void {
    this.context.reactor.forget(fd);
    this.lose([0, ECONNRESET, EPIPE].includes(Math.abs(result)) ? 'consequence' : 'link', whyClosed(result));
  }

  private lose(blame: 'link' | 'consequence', why: string): void {
    if (this.broken) return;
    this.broken = true;
    this.context.fail(lostLink(blame, this.peer, `tcp: ${why}`));
  }
}
