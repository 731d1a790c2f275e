// Messages over one byte stream, in three lanes, the more urgent first.

import { defined } from '../core/assert.ts';
import type { ByteStream, Clock } from '../core/io.ts';
import { Queue } from '../core/queue.ts';
import { coalesce } from '../core/timers.ts';
import { MalformedInput } from '../wire/codec.ts';
import { FRAME_BYTES, frameHeader, FrameReader, type Lane } from '../wire/frames.ts';

export interface LinkEvents {
  /** If this throws MalformedInput, the link fails. Any other error is our own, and is not caught here. */
  message(bytes: Uint8Array): void;
  closed(reason: string): void;
}

/** Frames up to this size share a write. A larger one is not worth copying. */
const SMALL_BYTES = 32 * 1024;

export class Link {
  /** Whether anything has arrived since this was last cleared. */
  heard = false;
  /** How long the far host has given no sign of life. */
  silentMs = 0;
  /** The bytes that wait for the stream to have room. */
  backlog = 0;
  private readonly lanes = [0, 1, 2].map(() => new Queue<readonly [header: Uint8Array, body: Uint8Array]>());
  private readonly flushSoon: () => void;
  private state: 'open' | 'congested' | 'closed' = 'open';
  private onFlushed?: () => void;

  constructor(
    readonly stream: ByteStream,
    clock: Clock,
    private readonly events: LinkEvents,
  ) {
    this.flushSoon = coalesce(clock, () => this.flush());
  }

  open(): void {
    const reader = new FrameReader();
    this.stream.open({
      data: (bytes) => {
        this.heard = true;
        try {
          reader.read(bytes, (message) => this.state === 'closed' || this.events.message(message));
        } catch (error) {
          if (!(error instanceof MalformedInput)) throw error;
          this.close(`it sent what we could not handle: ${error.message}`);
        }
      },
      drain: () => {
        if (this.state === 'congested') this.state = 'open';
        this.flush();
      },
      closed: (reason) => this.close(reason),
    });
  }

  get idle(): boolean {
    return this.lanes.every((lane) => lane.length === 0);
  }

  send(lane: Lane, message: Uint8Array): void {
    if (this.state === 'closed') return;
    this.backlog += message.length;
    for (let at = 0; at < message.length; at += FRAME_BYTES) {
      const body = message.subarray(at, at + FRAME_BYTES);
      defined(this.lanes[lane]).push([
        frameHeader(lane, at + FRAME_BYTES >= message.length, body.length),
        body,
      ]);
    }
    this.flushSoon();
  }

  /** Calls back once the stream has been handed all that was sent. */
  whenFlushed(action: () => void): void {
    this.onFlushed = action;
    this.flushSoon();
  }

  close(reason: string): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    this.stream.close();
    this.events.closed(reason);
  }

  private flush(): void {
    while (this.state === 'open' && !this.idle) {
      const batch: Uint8Array[] = [];
      let size = 0;
      for (const lane of this.lanes) {
        for (let frame; size < SMALL_BYTES && (frame = lane.shift()); size += frame[1].length)
          batch.push(...frame);
      }
      this.backlog -= size;
      const large = defined(batch.at(-1)).length > SMALL_BYTES && batch.pop();
      let hasRoom = this.stream.write(Buffer.concat(batch));
      if (large) hasRoom = this.stream.write(large);
      if (!hasRoom && this.state === 'open') this.state = 'congested';
    }
    if (!this.idle) return;
    const action = this.onFlushed;
    this.onFlushed = undefined;
    action?.();
  }
}
