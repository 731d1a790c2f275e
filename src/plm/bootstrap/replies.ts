// Reads the remote shell's marked lines, past whatever else the login prints.

import { NEWLINE } from '../../core/output.ts';
import { MARKER, type RemoteShell } from '../remote-shell.ts';
import { Tail } from '../tail.ts';

/** Longer than any marked line, so that noise without a newline takes no more memory than this. */
const MAX_LINE_BYTES = 16_384;

export interface Reply {
  readonly word: string;
  readonly detail: string;
}

export class Replies {
  readonly noise = new Tail();
  private unread: Buffer = Buffer.alloc(0);
  private ending: string | undefined;
  private wake = (): void => {};
  private readonly take = (bytes: Buffer): void => {
    this.unread = Buffer.concat([this.unread, bytes]);
    this.wake();
  };

  constructor(private readonly remote: RemoteShell) {
    remote.stdout.on('data', this.take);
    void remote.ended.then((ending) => {
      this.ending = ending;
      this.wake();
    });
  }

  /** The end of the shell is the reply "ended". */
  async next(): Promise<Reply> {
    for (;;) {
      const reply = this.scan();
      if (reply) return reply;
      if (this.ending !== undefined) return { word: 'ended', detail: this.ending };
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  /** Leaves stdout paused, at the first byte after the last reply. */
  handOver(): void {
    this.remote.stdout.off('data', this.take).pause();
    if (this.unread.length > 0) this.remote.stdout.unshift(this.unread);
  }

  private scan(): Reply | undefined {
    for (;;) {
      const start = this.unread.indexOf(MARKER);
      const end = start < 0 ? -1 : this.unread.indexOf(NEWLINE, start);
      if (end < 0) break;
      const [, word, detail = ''] =
        /^([a-z-]+)(?: (.*))?$/.exec(this.unread.toString('utf8', start + MARKER.length, end)) ?? [];
      if (word === undefined) {
        this.skip(start + MARKER.length);
        continue;
      }
      this.skip(start);
      this.unread = this.unread.subarray(end + 1 - start);
      return { word, detail };
    }
    this.skip(Math.max(this.unread.lastIndexOf(NEWLINE) + 1, this.unread.length - MAX_LINE_BYTES));
    return undefined;
  }

  private skip(count: number): void {
    if (count === 0) return;
    this.noise.add(this.unread.subarray(0, count));
    this.unread = this.unread.subarray(count);
  }
}
