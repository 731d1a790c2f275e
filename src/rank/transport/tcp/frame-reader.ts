// Cuts a stream of bytes into frames: a header of kind, word and length, then the payload.

import { copyOf, NO_BYTES } from '../../bytes.ts';
import { Frame, type Endpoint } from '../transport.ts';

export const HEADER_SIZE = 12;
export const EAGER_LIMIT = 64 * 1024;

let shared: Buffer | undefined;

export class FrameReader {
  /** One buffer serves every link, and is small enough to stay in the cache. */
  private readonly buffer = (shared ??= Buffer.allocUnsafeSlow(HEADER_SIZE + EAGER_LIMIT));
  /** The start of a frame whose end has not come. The rest of a Data frame goes straight to its place instead. */
  private held: Uint8Array = NO_BYTES;
  private dataId = 0;
  private dataLeft = 0;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly receive: (into: Uint8Array, start: number, length: number) => number,
  ) {}

  /** Receives once, and returns what `receive` did. */
  read(): number {
    if (this.dataLeft > 0) return this.readData();
    const { buffer, held, endpoint } = this;
    const count = this.receive(buffer, held.length, buffer.length - held.length);
    if (count <= 0) return count;
    if (held.length > 0) buffer.set(held);
    const end = held.length + count;
    let at = 0;
    while (end - at >= HEADER_SIZE) {
      const kind = buffer.readInt32LE(at);
      const word = buffer.readInt32LE(at + 4);
      const length = buffer.readInt32LE(at + 8);
      const present = Math.min(length, end - at - HEADER_SIZE);
      if (present < length && kind !== Frame.Data) break;
      this.dataId = word;
      this.dataLeft = length - present;
      endpoint.frame(kind, word, buffer, at + HEADER_SIZE, present);
      at += HEADER_SIZE + present;
    }
    this.held = at === end ? NO_BYTES : copyOf(buffer, at, end - at);
    return count;
  }

  private readData(): number {
    const { into, filled } = this.endpoint.placeFor!(this.dataId);
    const count = this.receive(into, filled, this.dataLeft);
    if (count <= 0) return count;
    this.dataLeft -= count;
    this.endpoint.frame(Frame.Data, this.dataId, into, filled, count);
    return count;
  }
}
