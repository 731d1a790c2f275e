// mpirun's stdout and stderr together: the job's output, our own messages, and the progress line.

import type { Interruption } from '../../core/failure.ts';
import type { StreamName } from '../../core/output.ts';
import type { Display } from '../../iof/present/presenter.ts';
import { describeDescriptor, type Destination } from './descriptors.ts';
import { Sink } from './sink.ts';

/** In a log, one line about a long wait is enough. Progress comes once a second. */
const LOGGED_AFTER_UPDATES = 15;
const ERASE_LINE = '\r\x1b[K';
const PROGRESS_WIDTH = 79;

export class Screen implements Display {
  readonly isOneSink: boolean;
  readonly sinks: Readonly<Record<StreamName, Sink>>;
  readonly all: readonly Sink[];
  private progressShown = false;
  private progressUpdates = 0;
  onProgress = (): void => {};
  onFailure: (cause: Interruption) => void = () => {};

  constructor(
    private readonly command = 'mpirun',
    out: Destination = describeDescriptor(1),
    err: Destination = describeDescriptor(2),
  ) {
    const open = (name: StreamName): Sink =>
      new Sink(name === 'stdout' ? out : err, {
        progressed: () => this.onProgress(),
        failed: (error) => this.writeFailed(name, error),
      });
    const stdout = open('stdout');
    // Under 2>&1 one queue keeps the order, and keeps a half-written line from being cut into.
    this.isOneSink = out.identity === err.identity;
    this.sinks = { stdout, stderr: this.isOneSink ? stdout : open('stderr') };
    this.all = [...new Set(Object.values(this.sinks))];
  }

  get backlog(): number {
    return Math.max(this.sinks.stdout.backlog, this.sinks.stderr.backlog);
  }

  isMidLine(stream: StreamName): boolean {
    this.eraseProgress();
    return this.sinks[stream].midLine;
  }

  /** Goes out at the next `flush`. */
  add(stream: StreamName, bytes: Uint8Array, isLastWords = false): void {
    this.eraseProgress();
    this.sinks[stream].add(bytes, isLastWords);
  }

  flush(): void {
    for (const sink of this.all) sink.flush();
  }

  /** Our own lines, which never continue a rank's unfinished one. */
  print(stream: StreamName, text: string, isLastWords = false): void {
    const opening = this.isMidLine(stream) ? '\n' : '';
    if (text) this.add(stream, Buffer.from(opening + text), isLastWords);
    this.flush();
  }

  showProgress(text: string): void {
    const { stderr } = this.sinks;
    const line = `${this.command}: waiting for ${text}`;
    this.progressUpdates = text ? this.progressUpdates + 1 : 0;
    if (!stderr.isTerminal)
      return this.print('stderr', this.progressUpdates === LOGGED_AFTER_UPDATES ? `${line}\n` : '');
    this.eraseProgress();
    this.progressShown = text !== '' && !stderr.midLine;
    if (this.progressShown) stderr.add(Buffer.from(ERASE_LINE + line.slice(0, PROGRESS_WIDTH)));
    stderr.flush();
  }

  /** For a command with no job: waits until all is written. Gives whether it could be. */
  async drain(): Promise<boolean> {
    while (this.backlog > 0) await new Promise<void>((resolve) => (this.onProgress = resolve));
    return this.all.every(({ dropped }) => dropped === 0);
  }

  private eraseProgress(): void {
    if (!this.progressShown) return;
    this.progressShown = false;
    this.sinks.stderr.add(Buffer.from(ERASE_LINE));
    this.sinks.stderr.midLine = false;
    this.sinks.stderr.flush();
  }

  private writeFailed(name: StreamName, error: NodeJS.ErrnoException): void {
    // The job was left to run when its user logged out. The loss still shows in the exit status.
    if (this.sinks[name].isTerminal) return;
    if (error.code === 'EPIPE' || error.code === 'ECONNRESET') return this.onFailure({ kind: 'reader-gone' });
    this.onFailure({ kind: 'io', reason: `cannot write the job's ${name}: ${error.message}` });
  }
}
