// mpirun's stdout and stderr together: the job's output, our own messages, and the progress line.

import type { Interruption } from '../../core/failure.ts';
import { nodeClock } from '../../core/node-clock.ts';
import type { StreamName } from '../../core/output.ts';
import { deadline } from '../../core/timers.ts';
import { areSameFile } from './descriptors.ts';
import { Sink } from './sink.ts';

/** Below this, more output is asked for. */
const BACKLOG_LIMIT = 256 * 1024;
/** Once the user wants the job over, a reader that takes nothing for this long is given up on. */
const PATIENCE_MS = 500;
/** In a log, one line about a long wait is enough. Progress comes once a second. */
const LOGGED_AFTER_UPDATES = 15;
const ERASE_LINE = '\r\x1b[K';
const PROGRESS_WIDTH = 79;

export class Screen {
  private readonly sinks: Record<StreamName, Sink>;
  private readonly all: Sink[];
  private waiters: { readonly limit: number; readonly action: () => void }[] = [];
  private progressShown = false;
  private progressUpdates = 0;
  private hurried = false;
  /** The first thing to go wrong with the output. */
  failure?: Interruption;
  onFailure?: (cause: Interruption) => void;

  constructor(
    payloadDir: string,
    private readonly command = 'mpirun',
  ) {
    const open = (fd: number, name: StreamName): Sink =>
      new Sink(fd, payloadDir, {
        progressed: () => this.wake(),
        failed: (error) => this.writeFailed(name, error),
      });
    const stdout = open(1, 'stdout');
    // Under 2>&1 one queue keeps the order, and keeps a half-written line from being cut into.
    this.sinks = { stdout, stderr: areSameFile(1, 2) ? stdout : open(2, 'stderr') };
    this.all = [...new Set(Object.values(this.sinks))];
  }

  /** Goes out at the next `flush`. */
  add(stream: StreamName, bytes: Uint8Array): void {
    this.eraseProgress();
    this.sinks[stream].add(bytes);
  }

  flush(): void {
    for (const sink of this.all) sink.flush();
  }

  /** Our own lines, which never continue a rank's unfinished one. */
  print(stream: StreamName, text: string): void {
    this.eraseProgress();
    if (text) this.add(stream, Buffer.from(this.sinks[stream].midLine ? `\n${text}` : text));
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

  whenRoom(action: () => void, limit = BACKLOG_LIMIT): void {
    this.waiters.push({ limit, action });
    this.wake();
  }

  /** From now on a blocked reader does not hold us, and a slow one only for `milliseconds`. */
  hurry(milliseconds: number): void {
    setTimeout(() => this.abandonBlocked(), Math.min(milliseconds, 2 ** 30));
    if (this.hurried) return;
    this.hurried = true;
    for (const sink of this.all) {
      let written = -1;
      const moving = (): boolean =>
        written < (written = sink.written) || (sink.backlog === 0 && !sink.closing);
      deadline(nodeClock, PATIENCE_MS, () => sink.abandon(), moving);
    }
  }

  fail(cause: Interruption): void {
    this.failure ??= cause;
    this.onFailure?.(cause);
  }

  async drain(): Promise<void> {
    await new Promise<void>((resolve) => this.whenRoom(resolve, 1));
  }

  async close(): Promise<void> {
    await this.drain();
    await Promise.all(this.all.map((sink) => sink.close()));
  }

  private abandonBlocked(): void {
    for (const sink of this.all) if (sink.backlog > 0) sink.abandon();
    setTimeout(() => this.abandonBlocked(), PATIENCE_MS);
  }

  private eraseProgress(): void {
    if (!this.progressShown) return;
    this.progressShown = false;
    this.sinks.stderr.add(Buffer.from(ERASE_LINE));
    this.sinks.stderr.midLine = false;
    this.sinks.stderr.flush();
  }

  private writeFailed(name: StreamName, error: NodeJS.ErrnoException): void {
    const gone = error.code === 'EPIPE' || error.code === 'ECONNRESET';
    this.fail(
      gone
        ? { kind: 'reader-gone' }
        : { kind: 'io', reason: `cannot write the job's ${name}: ${error.message}` },
    );
  }

  private wake(): void {
    const backlog = Math.max(...this.all.map((sink) => sink.backlog));
    const ready = this.waiters.filter(({ limit }) => backlog < limit);
    this.waiters = this.waiters.filter(({ limit }) => backlog >= limit);
    for (const { action } of ready) action();
  }
}
