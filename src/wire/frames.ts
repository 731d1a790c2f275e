// Cuts messages into frames, and joins them again. Frames of different lanes interleave, so that a kill
// never waits behind a large message. The header is the lane, a "last frame" byte and a 16-bit length.

export const [URGENT, CONTROL, OUTPUT] = [0, 1, 2] as const;
export type Lane = typeof URGENT | typeof CONTROL | typeof OUTPUT;

export const FRAME_BYTES = 32 * 1024;
const HEADER_BYTES = 4;
/** By lane. An allgather of a kilobyte from each of a million ranks still fits. */
export const MESSAGE_LIMITS = [2 ** 20, 2 ** 30, 2 ** 26] as const;

export function frameHeader(lane: Lane, last: boolean, length: number): Uint8Array {
  return Uint8Array.of(lane, last ? 1 : 0, length >> 8, length & 255);
}

export class FrameReader {
  private rest: Uint8Array = new Uint8Array(0);
  private readonly lanes = MESSAGE_LIMITS.map((limit) => ({ limit, parts: [] as Uint8Array[], size: 0 }));

  /** Calls `deliver` with each message that `bytes` completes. Throws on what no link would send. */
  read(bytes: Uint8Array, deliver: (message: Uint8Array) => void): void {
    const input = this.rest.length > 0 ? Buffer.concat([this.rest, bytes]) : bytes;
    let at = 0;
    while (input.length - at >= HEADER_BYTES) {
      const [lane, last] = [this.lanes[input[at]!], input[at + 1]!];
      const length = (input[at + 2]! << 8) | input[at + 3]!;
      if (!lane || last > 1 || length > FRAME_BYTES || (!last && length < FRAME_BYTES)) {
        const start = Buffer.from(input.subarray(at, at + 40)).toString('latin1');
        throw new Error(`bytes that are not a frame: ${JSON.stringify(start)}`);
      }
      if (input.length - at < HEADER_BYTES + length) break;
      lane.parts.push(input.subarray(at + HEADER_BYTES, (at += HEADER_BYTES + length)));
      lane.size += length;
      if (lane.size > lane.limit) throw new Error(`a message of more than ${lane.limit} bytes`);
      if (!last) continue;
      const parts = lane.parts.splice(0);
      lane.size = 0;
      deliver(parts.length === 1 ? parts[0]! : Buffer.concat(parts));
    }
    this.rest = input.subarray(at);
  }
}
