// Cuts a stream of bytes into frames: a header of kind, word and length, then the payload.

import { copyOf, NO_BYTES } from '../../bytes.ts';
import { Frame, type Endpoint } from '../transport.ts';

export const HEADER_SIZE = 12;
export const EAGER_LIMIT = 64 * 1024;

let shared: Buffer | undefined;

export class FrameReader {
  /** One buffer serves every link, and is small enough to stay in the cache. */
  private readonly buffer = (shared ??= Buffer.allocUnsafeSlow(4 * EAGER_LIMIT));
  /** The start of a frame whose end has not come. Data frames are passed on in pieces instead. */
  private held: Uint8Array = NO_BYTES;
  private dataId = 0;
  private dataLeft = 0;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly receive: (into: Uint8Array, start: number, length: number) => number,
  ) {}

  /** Receives once, and returns what `receive` did. */
  read(): number {
    const { buffer, held, endpoint } = this;
    const count = this.receive(buffer, held.length, buffer.length - held.length);
    if (count <= 0) return count;
    if (held.length > 0) buffer.set(held);
    const end = held.length + count;
    let at = 0;
    while (at < end) {
      if (this.dataLeft > 0) {
        const piece = Math.min(this.dataLeft, end - at);
        endpoint.frame(Frame.Data, this.dataId, buffer, at, piece);
        this.dataLeft -= piece;
        at += piece;
        continue;
      }
      if (end - at < HEADER_SIZE) break;
      const kind = buffer.readInt32LE(at);
      const word = buffer.readInt32LE(at + 4);
      const length = buffer.readInt32LE(at + 8);
      if (kind === Frame.Data) {
        this.dataId = word;
        this.dataLeft = length;
        at += HEADER_SIZE;
      } else if (end - at < HEADER_SIZE + length) break;
      else {
        endpoint.frame(kind, word, buffer, at + HEADER_SIZE, length);
        at += HEADER_SIZE + length;
      }
    }
    this.held = at === end ? NO_BYTES : copyOf(buffer, at, end - at);
    return count;
  }
}
