// Turns what the ranks write into what mpirun prints: tags, times, JSON, the filter and merging.

import type { Clock } from '../../core/io.ts';
import type { OutputSource, StreamName } from '../../core/output.ts';
import { contains } from '../../core/ranges.ts';
import { JsonLines } from './json.ts';
import type { PresentOptions } from './options.ts';
import { Repeats } from './repeats.ts';
import { createFormat, type Format } from './tags.ts';

/** mpirun's stdout and stderr. */
export interface Display {
  /** Both lead to one place, as under `2>&1` or at a terminal. */
  readonly isOneSink: boolean;
  isMidLine(stream: StreamName): boolean;
  add(stream: StreamName, bytes: Uint8Array): void;
  /** Our own lines, which never continue a rank's. */
  print(stream: StreamName, text: string): void;
}

export class Presenter {
  private json?: JsonLines;
  private readonly formats: Record<StreamName, Format>;
  private readonly repeats?: Repeats;

  constructor(
    private readonly options: PresentOptions,
    private readonly display: Display,
    clock: Clock,
  ) {
    const stdout = createFormat(options);
    this.formats = { stdout, stderr: display.isOneSink ? stdout : createFormat(options) };
    // JSON is for a program to read, and that gets every line.
    if (options.json) this.json = new JsonLines(options.timestamp, options.mayRestart ? 0 : undefined);
    else if (options.mergeRepeats) this.repeats = new Repeats(clock, (text) => display.print('stderr', text));
  }

  /** A `topic` marks a library's message. Returns false if the rank's output is not shown. */
  write(source: OutputSource, stream: StreamName, bytes: Uint8Array, topic?: string): boolean {
    const { options, display, json } = this;
    if (options.ranks && (source.world > 0 || !contains(options.ranks, source.rank))) return false;
    if (bytes.length === 0 || (topic !== undefined && this.repeats?.isRepeat(topic, source))) return true;
    const target = options.mergeStderr ? 'stdout' : stream;
    if (json) display.add('stdout', json.format(source, stream, bytes));
    else display.add(target, this.formats[target](source, stream, bytes, display.isMidLine(target)));
    return true;
  }

  /** What follows is of another attempt, which must not go on with a line of this one's. */
  restart(attempt: number): void {
    this.close();
    if (this.json) this.json = new JsonLines(this.options.timestamp, attempt);
    if (this.display.isMidLine('stdout')) this.display.add('stdout', Buffer.from('\n'));
  }

  close(): void {
    if (this.json) this.display.add('stdout', this.json.finish());
    this.repeats?.reset();
  }
}
