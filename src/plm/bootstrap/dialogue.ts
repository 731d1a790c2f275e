// Our side of the dialogue with one remote shell, which runs the scripts of ./scripts.ts.

import type { Payload } from '../../core/payload.ts';
import type { Trace } from '../../core/trace.ts';
import { LaunchFailure } from '../failure.ts';
import type { HostTry } from '../host-try.ts';
import type { RemoteShell } from '../remote-shell.ts';
import { Tail } from '../tail.ts';
import { LOOK_AGAIN, manifestLine } from './cache-shell.ts';
import { LABELS, readChunks } from './payload.ts';
import { Replies } from './replies.ts';

export interface ScriptEvents {
  /** Resolves with what to send, or with nothing if the host is to look for the entry again. */
  lacks(entry: string): Promise<Payload | undefined>;
  has?(directory: string): void;
  /** `tried` is what the host says that it tried. */
  gaveUp(missing: string, tried: Tail): LaunchFailure;
}

export class Dialogue {
  private readonly replies: Replies;

  constructor(
    private readonly remote: RemoteShell,
    private readonly hostName: string,
    private readonly hostTry: HostTry,
    private readonly trace: Trace,
  ) {
    this.replies = new Replies(remote);
  }

  async awaitGreeting(): Promise<void> {
    const { remote, replies, hostTry } = this;
    hostTry.lastWords = () => replies.noise.quoted() + remote.stderr.quoted();
    for (let reply = await replies.next(); reply.word !== 'hello'; reply = await replies.next()) {
      if (reply.word === 'ended') throw remote.diagnose(reply.detail + hostTry.lastWords());
    }
    hostTry.lastWords = () => remote.stderr.quoted();
    remote.stderr.clear();
    hostTry.enter('starting the daemon', 'final');
  }

  /** For a script that asks for nothing. Resolves with whether the daemon runs. */
  async guess(script: string): Promise<boolean> {
    this.remote.stdin.write(script);
    const { word, detail } = await this.replies.next();
    if (word === 'ended') throw new LaunchFailure('wrong-guess', detail + this.remote.stderr.quoted());
    return word === 'ready';
  }

  /** Sends what the script asks for, until it is ready. */
  async serve(script: string, events: ScriptEvents): Promise<void> {
    const { remote, hostTry } = this;
    const tried = new Tail();
    let payload: Payload | undefined;
    remote.stdin.write(script);
    for (;;) {
      const { word, detail } = await this.replies.next();
      this.trace.plm?.(5, `${this.hostName} says: ${word} ${detail}`);
      switch (word) {
        case 'tried':
          tried.add(Buffer.from(`${detail}\n`));
          break;
        case 'found':
          tried.clear();
          break;
        case 'lacks':
          payload = await events.lacks(detail);
          hostTry.enter(payload ? `sending ${LABELS[payload.kind]}` : 'starting the daemon');
          remote.stdin.write(payload ? manifestLine(payload) : LOOK_AGAIN);
          break;
        case 'send':
          await this.send(detail, payload);
          break;
        case 'has':
          events.has?.(detail);
          hostTry.enter('starting the daemon');
          break;
        case 'ready':
          return;
        case 'gave-up':
          throw events.gaveUp(detail, tried);
        case 'ended':
          throw new LaunchFailure('final', detail + remote.stderr.quoted());
      }
    }
  }

  /** Leaves the shell's stdout at the first byte of the link. */
  handOver(): void {
    this.remote.stderr.clear();
    this.replies.handOver();
  }

  /** Resolves once the file is on its way. */
  private async send(name: string, payload?: Payload): Promise<void> {
    const { remote, hostTry } = this;
    const file = payload?.files.find((candidate) => candidate.name === name);
    if (!payload || !file) throw new Error(`the host asked for "${name}", which it was not offered`);
    for await (const chunk of readChunks(file.path, file.size)) {
      hostTry.enter(`sending ${LABELS[payload.kind]}`);
      const written = new Promise<boolean>((resolve) =>
        remote.stdin.write(chunk, (error) => resolve(!error)),
      );
      if ((await Promise.race([written, remote.ended])) !== true) return;
    }
  }
}
