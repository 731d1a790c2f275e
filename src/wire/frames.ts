// Cuts messages into frames, and joins them again. Frames of different lanes interleave, so that a kill
// never waits behind a large message. The header is a byte for the lane and "last frame", and a 24-bit length.

import { MalformedInput } from './codec.ts';

export const [URGENT, CONTROL, OUTPUT] = [0, 1, 2] as const;
export type Lane = typeof URGENT | typeof CONTROL | typeof OUTPUT;

/** Two milliseconds of a gigabit link. */
export const FRAME_BYTES = 256 * 1024;
const HEADER_BYTES = 4;
/** By lane. An allgather of a kilobyte from each of a million ranks still fits. */
export const MESSAGE_LIMITS = [2 ** 20, 2 ** 30, 2 ** 26] as const;

export function frameHeader(lane: Lane, last: boolean, length: number): Uint8Array {
  return Uint8Array.of(lane * 2 + Number(last), length >> 16, length >> 8, length);
}

interface Assembly {
  readonly limit: number;
  readonly parts: Uint8Array[];
  size: number;
}

export class FrameReader {
  private readonly lanes = MESSAGE_LIMITS.map((limit): Assembly => ({ limit, parts: [], size: 0 }));
  private readonly header: number[] = [];
  /** The frame whose body is arriving. */
  private frame?: { readonly lane: Assembly; readonly last: boolean; missing: number };

  /** Calls `deliver` with each message that `bytes` completes. Throws on what no link would send. */
  read(bytes: Uint8Array, deliver: (message: Uint8Array) => void): void {
    for (let at = 0; at < bytes.length;) {
      if (!this.frame) {
        if (this.header.push(bytes[at++]!) === HEADER_BYTES) this.beginFrame(bytes.subarray(at));
        continue;
      }
      const { lane, last, missing } = this.frame;
      const part = bytes.subarray(at, (at += missing));
      lane.parts.push(part);
      if ((this.frame.missing -= part.length) > 0) return;
      this.frame = undefined;
      if (!last) continue;
      const parts = lane.parts.splice(0);
      lane.size = 0;
      deliver(parts.length === 1 ? part : Buffer.concat(parts));
    }
  }

  private beginFrame(following: Uint8Array): void {
    const header = this.header.splice(0);
    const lane = this.lanes[header[0]! >> 1];
    const last = header[0]! % 2 === 1;
    const length = (header[1]! << 16) | (header[2]! << 8) | header[3]!;
    if (!lane || length === 0 || length > FRAME_BYTES || (!last && length < FRAME_BYTES)) {
      const start = String.fromCharCode(...header, ...following.subarray(0, 40));
      throw new MalformedInput(`bytes that are not a frame: ${JSON.stringify(start)}`);
    }
    if ((lane.size += length) > lane.limit)
      throw new MalformedInput(`a message of more than ${lane.limit} bytes`);
    this.frame = { lane, last, missing: length };
  }
}
