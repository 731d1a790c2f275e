// One step of the handshake on a socket.

import type { Reactor } from '../../progress/reactor.ts';
import { errorText, system, WOULD_BLOCK } from '../../system.ts';

/** Seconds of silence, seconds between probes, and probes: an idle link's loss shows in 30 s. */
const KEEP_ALIVE = [10, 5, 4] as const;

export const tune = (fd: number): void => void system.tuneTcp(fd, ...KEEP_ALIVE);

export const whyClosed = (result: number): string =>
  result === 0 ? 'closed by the peer' : errorText(result);

/** A fresh socket always has room for these few bytes, and an error shows when it is next read. */
export const say = (fd: number, bytes: Buffer): void => void system.sendBytes(fd, bytes, 0, bytes.length);

/** Reads exactly `size` bytes, since frames may follow them. */
export function expect(
  reactor: Reactor,
  fd: number,
  size: number,
  heard: (bytes: Buffer) => void,
  closed: (why: string) => void,
): void {
  const bytes = Buffer.alloc(size);
  let filled = 0;
  reactor.watch(fd, () => {
    const count = system.receiveBytes(fd, bytes, filled, size - filled);
    if (count === WOULD_BLOCK) return;
    if (count <= 0) closed(whyClosed(count));
    else if ((filled += count) === size) heard(bytes);
  });
}
