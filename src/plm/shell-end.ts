// When a remote shell has ended: its command has exited, and the rest of its output has been read.

import type { Readable } from 'node:stream';
import { Deadline } from './deadline.ts';

/** Something that a start-up file left running can hold the pipes open for ever. */
const QUIET_SECONDS_AFTER_EXIT = 2;

export class ShellEnd {
  readonly ended: Promise<string>;
  private resolve!: (ending: string) => void;
  private ending: string | undefined;
  private readonly quiet = new Deadline(QUIET_SECONDS_AFTER_EXIT, () => this.closed(''));
  private isClosed = false;

  constructor() {
    this.ended = new Promise((resolve) => (this.resolve = resolve));
  }

  exited(ending: string, stdout: Readable): void {
    if (this.isClosed) return;
    this.ending = ending;
    this.quiet.renew();
    // Listening starts the flow. A command that exits at once would lose its words before its reader listens.
    setImmediate(() => stdout.on('data', () => this.isClosed || this.quiet.renew()));
  }

  /** Nothing more can arrive. `fallback` is the ending if no exit was seen. */
  closed(fallback: string): void {
    this.isClosed = true;
    this.quiet.stop();
    this.resolve(this.ending ?? fallback);
  }
}
