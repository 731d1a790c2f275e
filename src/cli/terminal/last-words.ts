// Keeps the end of each rank's stderr, so that a report can repeat it if other output has buried it.

import { NEWLINE, type OutputSource, type StreamName } from '../../core/output.ts';

const KEPT_BYTES = 2048;
const QUOTED_LINES = 12;
const QUOTED_WIDTH = 300;
/** Fewer lines than this leave it in sight. */
const BURYING_LINES = 5;

interface Tail {
  bytes: Buffer;
  /** The count of all lines when it last grew. */
  linesBefore: number;
}

function countLines(bytes: Uint8Array): number {
  let count = 0;
  for (let at = 0; count < BURYING_LINES && (at = bytes.indexOf(NEWLINE, at) + 1) > 0;) count++;
  return count;
}

export class LastWords {
  private readonly tails = new Map<OutputSource, Tail>();
  /** It counts only the first few of each chunk, which is enough to tell. */
  private lines = 0;

  add(source: OutputSource, stream: StreamName, bytes: Uint8Array, isShown: boolean): void {
    if (isShown) this.lines += countLines(bytes);
    if (stream !== 'stderr') return;
    const earlier = this.tails.get(source)?.bytes ?? Buffer.alloc(0);
    const kept = Buffer.concat([earlier, bytes.subarray(-KEPT_BYTES)]).subarray(-KEPT_BYTES);
    this.tails.set(source, { bytes: kept, linesBefore: isShown ? this.lines : -Infinity });
  }

  /** Lines to add to a report; none if the reader can still see them. */
  quote(source: OutputSource): string {
    const tail = this.tails.get(source);
    if (!tail || this.lines - tail.linesBefore < BURYING_LINES) return '';
    // The first line may have been cut, and of a progress bar only the last state counts.
    const whole = tail.bytes.toString().trimEnd().split(/\r?\n/);
    const lines = whole
      .slice(tail.bytes.length === KEPT_BYTES && whole.length > 1 ? 1 : 0)
      .slice(-QUOTED_LINES);
    const quoted = lines.map(
      (line) => `    | ${line.slice(line.lastIndexOf('\r') + 1).slice(0, QUOTED_WIDTH)}\n`,
    );
    return `  the last lines that rank ${source.rank} wrote to stderr:\n${quoted.join('')}`;
  }

  clear(): void {
    this.tails.clear();
  }
}
