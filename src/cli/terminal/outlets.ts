// All the places that mpirun writes to: the screen, log files and trace files. Any of them may block for ever.
// They are waited for until the user wants the job over; from then on they have the grace period.

import type { Clock } from '../../core/io.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { plural } from '../../core/phrases.ts';
import { deadline } from '../../core/timers.ts';
import type { FileWriter } from '../../iof/present/file-writer.ts';
import type { Screen } from './screen.ts';

/** Below this, more output is asked for. */
const BACKLOG_LIMIT = 256 * 1024;
/** Once its time is up, a reader is given up on unless it catches up this often. */
const CATCH_UP_MS = 500;
/** A file is given up on only if its file system does not answer for this long. */
const FILE_SILENCE_MS = 2000;
/** A file system that has not answered for this long is named in a notice. */
const FILE_NOTICE_MS = 10_000;

export class Outlets {
  private readonly writers: FileWriter[] = [];
  private waiters: { readonly isReady: () => boolean; readonly action: () => void }[] = [];
  private isOutOfTime = false;
  private isClosed = false;
  /** A DVM outlives its jobs' outlets, so their timers must end. */
  private readonly clock: Clock = {
    ...nodeClock,
    after: (milliseconds, action) =>
      nodeClock.after(milliseconds, () => {
        if (!this.isClosed) action();
      }),
  };

  constructor(private readonly screen: Screen) {
    screen.onProgress = () => this.wake();
  }

  addWriter(writer: FileWriter, notice: (text: string) => void): void {
    this.writers.push(writer);
    if (this.isOutOfTime) this.watch(writer, FILE_SILENCE_MS, () => writer.abandon());
    this.watch(writer, FILE_NOTICE_MS, () =>
      notice(`output is held up: the file system of ${writer.access.stuckOn ?? 'a file'} does not answer`),
    );
  }

  get backlog(): number {
    return Math.max(this.screen.backlog, ...this.writers.map(({ backlog }) => backlog));
  }

  get hasDropped(): boolean {
    return this.describeLosses().length > 0;
  }

  whenRoom(action: () => void): void {
    this.waiters.push({ isReady: () => this.backlog < BACKLOG_LIMIT, action });
    this.wake();
  }

  drain(): Promise<void> {
    const isReady = (): boolean => this.screen.backlog === 0 && !this.writers.some(({ isBusy }) => isBusy);
    return new Promise((resolve) => {
      this.waiters.push({ isReady, action: resolve });
      this.wake();
    });
  }

  wake(): void {
    const ready = this.waiters.filter(({ isReady }) => isReady());
    this.waiters = this.waiters.filter((waiter) => !ready.includes(waiter));
    for (const { action } of ready) action();
  }

  /** After this long, what blocks no longer holds us. */
  hurry(milliseconds: number): void {
    this.clock.after(milliseconds, () => this.runOutOfTime());
  }

  close(): void {
    this.isClosed = true;
  }

  describeLosses(): string[] {
    const { sinks, all, isOneSink } = this.screen;
    const onScreen = all.flatMap((sink) => {
      const name = isOneSink ? 'output' : sink === sinks.stdout ? 'stdout' : 'stderr';
      return sink.dropped > 0
        ? `dropped ${plural(sink.dropped, 'byte')} of ${name} that its reader did not take`
        : [];
    });
    const inFiles = this.writers.flatMap(({ dropped, abandonedAt }) => {
      const loss = `dropped ${plural(dropped, 'byte')} of output that was meant for files`;
      if (abandonedAt !== undefined) return `${loss}: the file system of ${abandonedAt} did not answer`;
      return dropped > 0 ? loss : [];
    });
    return [...onScreen, ...inFiles];
  }

  private runOutOfTime(): void {
    if (this.isOutOfTime) return;
    this.isOutOfTime = true;
    for (const writer of this.writers) this.watch(writer, FILE_SILENCE_MS, () => writer.abandon());
    for (const sink of this.screen.all) {
      const watchSink = (): void => {
        const giveUp = (): void => {
          sink.abandon();
          // The report is still tried, and must not block us either.
          watchSink();
        };
        deadline(
          this.clock,
          sink.dropped > 0 ? FILE_SILENCE_MS : CATCH_UP_MS,
          giveUp,
          () => sink.backlog === 0,
        );
      };
      watchSink();
    }
  }

  private watch(writer: FileWriter, milliseconds: number, silent: () => void): void {
    let stepsBefore = -1;
    deadline(this.clock, milliseconds, silent, () => {
      const hasMoved = writer.steps > stepsBefore;
      stepsBefore = writer.steps;
      return hasMoved || !writer.isBusy;
    });
  }
}
