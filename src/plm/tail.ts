// The last words of a stream, for quoting in a report.

import { stripVTControlCharacters } from 'node:util';

const KEPT_BYTES = 4096;
const QUOTED_LINES = 6;

export class Tail {
  private bytes = Buffer.alloc(0);

  add(bytes: Uint8Array): void {
    this.bytes = Buffer.concat([this.bytes, bytes]).subarray(-KEPT_BYTES);
  }

  clear(): void {
    this.bytes = Buffer.alloc(0);
  }

  /** Without control characters: another host must not drive the user's terminal. */
  text(): string {
    return stripVTControlCharacters(this.bytes.toString()).replace(/[^\P{Cc}\n]/gu, ' ');
  }

  /** Lines to append to a reason; empty if nothing was said. */
  quoted(): string {
    // Every link's end comes through here, and the patterns are slow to compile.
    if (this.bytes.length === 0) return '';
    const lines = this.text().split('\n');
    return lines
      .filter((line) => /[\p{L}\p{N}]/u.test(line))
      .slice(-QUOTED_LINES)
      .map((line) => `\n${line.trim()}`)
      .join('');
  }
}
