// The protocol with one rank. A short message goes at once, while the receiver has credit for it. Any other
// is only announced, and moves when a receive has matched it: so a sender that runs ahead has to wait, and
// yet a later message can always be received before earlier ones.

import { copyBytes, copyOf, NO_BYTES } from '../bytes.ts';
import type { Operation } from '../progress/operation.ts';
import { packNumbers, unpackNumbers } from '../transport/numbers.ts';
import { Frame, type Endpoint, type Link } from '../transport/transport.ts';
import type { PostedReceives, UnexpectedMessages } from './matching.ts';
import { Outbox } from './outbox.ts';
import type { Receive, Send } from './requests.ts';

/** What an unexpected message costs its receiver beyond its bytes. */
const OVERHEAD = 512;

/** Completes a receive with a message that came before it. */
export type Arrival = (receive: Receive) => void;

export interface PeerContext {
  readonly posted: PostedReceives;
  readonly unexpected: UnexpectedMessages<Arrival>;
  /** How many bytes of eager messages one rank may have outstanding at another. */
  readonly window: number;
  link(rank: number, endpoint: Endpoint): Link;
  /** The operation's array was detached or shrunk under it. Ends the job. */
  readonly detached: (operation: Operation) => void;
}

export class Peer implements Endpoint {
  readonly link: Link;
  private readonly outbox: Outbox;
  private credit: number;
  private owed = 0;
  private nextId = 0;
  private readonly announced = new Map<number, Send>();
  private readonly cleared = new Map<number, Receive>();

  constructor(
    private readonly rank: number,
    private readonly context: PeerContext,
  ) {
    this.credit = context.window;
    this.link = context.link(rank, this);
    this.outbox = new Outbox(this.link, context.detached);
  }

  /** `atOnce` overrides the limits, for a message that nothing could receive while its sender waits. */
  send(send: Send, atOnce: boolean): void {
    const { bytes, size } = send;
    if ((size <= this.link.eagerLimit && size + OVERHEAD <= this.credit) || atOnce) {
      this.credit -= size + OVERHEAD;
      return this.outbox.send(Frame.Eager, send.tag, bytes, send);
    }
    const id = (this.nextId = (this.nextId + 1) | 0);
    this.announced.set(id, send);
    send.offer = this.link.offer?.(bytes);
    this.outbox.send(Frame.Announce, send.tag, packNumbers([id, size, ...(send.offer?.key ?? [])]));
  }

  frame(kind: number, word: number, bytes: Uint8Array, start: number, length: number): void {
    if (kind !== Frame.Eager) return this.control(kind, word, bytes, start, length);
    const receive = this.context.posted.take(this.rank, word);
    if (receive !== undefined) this.deliver(receive, word, bytes, start, length);
    else this.keep(word, copyOf(bytes, start, length));
  }

  placeFor(id: number): Receive {
    const receive = this.cleared.get(id)!;
    if (receive.into.length < receive.size) this.context.detached(receive);
    return receive;
  }

  writable(): void {
    this.outbox.flush();
  }

  private keep(tag: number, bytes: Uint8Array): void {
    this.context.unexpected.add(this.rank, tag, (receive) =>
      this.deliver(receive, tag, bytes, 0, bytes.length),
    );
  }

  private deliver(receive: Receive, tag: number, bytes: Uint8Array, start: number, length: number): void {
    if (receive.match(this.rank, tag, length)) copyBytes(bytes, start, length, receive.into, 0);
    receive.finish();
    if ((this.owed += length + OVERHEAD) < this.context.window / 4) return;
    const { owed } = this;
    this.owed = 0;
    this.outbox.send(Frame.Credit, owed, NO_BYTES);
  }

  private control(kind: number, word: number, bytes: Uint8Array, start: number, length: number): void {
    switch (kind) {
      case Frame.Credit:
        this.credit += word;
        return;
      case Frame.Announce: {
        const [id, size, ...key] = unpackNumbers(bytes, start, length);
        const arrival: Arrival = (receive) => this.collect(receive, word, id!, size!, key);
        const receive = this.context.posted.take(this.rank, word);
        return receive ? arrival(receive) : this.context.unexpected.add(this.rank, word, arrival);
      }
      case Frame.Clear:
      case Frame.Done: {
        const send = this.announced.get(word)!;
        this.announced.delete(word);
        send.offer?.withdraw();
        if (send.bytes.length < send.size) return this.context.detached(send);
        if (kind === Frame.Done) return send.finish();
        const bytes = send.bytes.length === send.size ? send.bytes : send.bytes.subarray(0, send.size);
        return this.outbox.send(Frame.Data, word, bytes, send);
      }
      case Frame.Data: {
        const receive = this.placeFor(word);
        if (bytes !== receive.into) copyBytes(bytes, start, length, receive.into, receive.filled);
        if ((receive.filled += length) < receive.size) return;
        this.cleared.delete(word);
        return receive.finish();
      }
    }
  }

  /** Brings an announced message to the receive that matched it. */
  private collect(receive: Receive, tag: number, id: number, size: number, key: number[]): void {
    const settle = (complete: boolean): void => {
      if (!receive.done && receive.into.length < size) return this.context.detached(receive);
      if (complete) return this.outbox.send(Frame.Done, id, NO_BYTES, receive);
      this.cleared.set(id, receive);
      this.outbox.send(Frame.Clear, id, NO_BYTES);
    };
    if (!receive.match(this.rank, tag, size) || size === 0) settle(true);
    else if (key.length === 0) settle(false);
    else this.link.fetch!(key, receive.into.subarray(0, size), settle);
  }
}
