import { closeSync, openSync, readSync } from 'node:fs';

/** node:crypto takes milliseconds to load. */
export function randomHex(count: number): string {
  const bytes = Buffer.alloc(count);
  const fd = openSync('/dev/urandom', 'r');
  readSync(fd, bytes);
  closeSync(fd);
  return bytes.toString('hex');
}
