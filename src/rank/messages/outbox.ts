// The frames that one link has not taken yet, in order.

import { defined } from '../../core/assert.ts';
import type { Operation } from '../progress/operation.ts';
import { Frame, type Link } from '../transport/transport.ts';

interface Waiting {
  readonly kind: number;
  readonly word: number;
  readonly bytes: Uint8Array;
  readonly size: number;
  readonly finishes: Operation | undefined;
  sent: number;
  next: Waiting | undefined;
}

export class Outbox {
  private first: Waiting | undefined = undefined;
  private last: Waiting | undefined = undefined;
  private flushing = false;

  /** `detached` is told of an operation whose array was taken away before it had been sent. */
  constructor(
    readonly link: Link,
    private readonly detached: (operation: Operation) => void,
  ) {}

  /** Data of any length is cut into frames. `finishes` is done once the link has taken them all. */
  send(kind: number, word: number, bytes: Uint8Array, finishes?: Operation): void {
    const size = bytes.length;
    const idle = this.first === undefined;
    if (idle && kind !== Frame.Data && this.link.send(kind, word, bytes, 0, size)) return finishes?.finish();
    const waiting = { kind, word, bytes, size, finishes, sent: 0, next: undefined };
    if (idle) this.first = waiting;
    else defined(this.last).next = waiting;
    this.last = waiting;
    if (idle && kind === Frame.Data) this.flush();
  }

  flush(): void {
    if (this.flushing) return;
    this.flushing = true;
    for (let waiting = this.first; waiting && this.sendRest(waiting); waiting = this.first) {
      this.first = waiting.next;
      if (!this.first) this.last = undefined;
      waiting.finishes?.finish();
    }
    this.flushing = false;
  }

  private sendRest(waiting: Waiting): boolean {
    const { kind, word, bytes, size } = waiting;
    if (bytes.length < size) {
      this.detached(waiting.finishes!);
      return false;
    }
    do {
      const length = Math.min(size - waiting.sent, this.link.dataLimit);
      if (!this.link.send(kind, word, bytes, waiting.sent, length)) return false;
      waiting.sent += length;
    } while (waiting.sent < size);
    return true;
  }
}
