// Turns a remote shell into a daemon: our side of the dialogue with the scripts of ./scripts.ts.

import type { HostAddress } from '../../core/host.ts';
import type { Attempt } from '../attempt.ts';
import { readBuild, type Build } from '../build.ts';
import { LaunchFailure } from '../failure.ts';
import type { Session } from '../session.ts';
import type { LauncherSettings } from '../settings.ts';
import { Tail } from '../tail.ts';
import { Courier } from './courier.ts';
import { daemonParcel, runtimeParcel } from './parcel.ts';
import { Replies } from './replies.ts';
import { manifestLine, quickStartScript, searchScript } from './scripts.ts';

function explainGivingUp(missing: string, tried: Tail, build: Build): LaunchFailure {
  const fail = (reason: string, advice: string): LaunchFailure => new LaunchFailure('final', reason, advice);
  switch (missing) {
    case 'architecture':
      return fail(
        `its architecture is ${tried.text().trim()}, and this installation is for ${build.arch}`,
        "all of a job's hosts need the architecture of the one that runs mpirun",
      );
    case 'daemon':
      return fail(
        `it does not see this installation, and has nowhere to keep a copy${tried.quoted()}`,
        'make room in one of these, or install orte-ts at the same path there',
      );
    case 'chosen-node':
      return fail(
        `plm_node_path is not Node.js 20 or later there${tried.quoted()}`,
        'correct it or leave it out',
      );
    default:
      return fail(
        `it has no Node.js 20 or later, and ours could not be put to work there${tried.quoted()}`,
        'install Node.js there, or name one with --mca plm_node_path',
      );
  }
}

export class Bootstrap {
  private knownBuild: Build | undefined;
  private quickStart: string | undefined;
  /** After one host has belied the quick start, the others are likely to as well. */
  private guessing = true;
  private readonly daemon: Courier;
  private readonly runtime: Courier;

  constructor(private readonly settings: LauncherSettings) {
    this.daemon = new Courier('the daemon', () => daemonParcel(settings.payloadDir, this.build));
    this.runtime = new Courier('Node.js', () => runtimeParcel(settings.nodePath));
  }

  private get build(): Build {
    return (this.knownBuild ??= readBuild(this.settings.payloadDir));
  }

  /** Resolves once the daemon runs, with the session's stdout at the first byte of the link. */
  async startDaemon(session: Session, host: HostAddress, attempt: Attempt): Promise<void> {
    const replies = new Replies(session);
    attempt.lastWords = () => replies.noise.quoted() + session.stderr.quoted();
    for (let reply = await replies.next(); reply.word !== 'hello'; reply = await replies.next()) {
      if (reply.word === 'ended') throw session.diagnose(reply.detail + attempt.lastWords());
    }
    attempt.lastWords = () => session.stderr.quoted();
    session.stderr.clear();
    attempt.enter('starting the daemon', 'final');
    if (!(this.guessing && (await this.startQuickly(session, replies)))) {
      await this.search(session, replies, host, attempt);
    }
    session.stderr.clear();
    replies.handOver();
  }

  private async startQuickly(session: Session, replies: Replies): Promise<boolean> {
    session.stdin.write((this.quickStart ??= quickStartScript(this.settings, this.build)));
    const { word, detail } = await replies.next();
    if (word !== 'ended') return word === 'ready';
    this.guessing = false;
    throw new LaunchFailure('wrong-guess', detail + session.stderr.quoted());
  }

  private async search(
    session: Session,
    replies: Replies,
    host: HostAddress,
    attempt: Attempt,
  ): Promise<void> {
    session.stdin.write(searchScript(this.settings, this.build, await this.daemon.parcel()));
    const tried = new Tail();
    let courier = this.daemon;
    let delivered = (): void => {};
    let unreadable: Error | undefined;
    for (;;) {
      const { word, detail } = await replies.next();
      this.settings.trace.plm?.(5, `${host.name} says: ${word} ${detail}`);
      switch (word) {
        case 'tried':
          tried.add(Buffer.from(`${detail}\n`));
          break;
        case 'found':
          tried.clear();
          break;
        case 'lacks':
          courier = detail === 'runtime' ? this.runtime : this.daemon;
          delivered = await courier.turn(attempt);
          session.stdin.write(manifestLine(await courier.parcel()));
          break;
        case 'send':
          await courier.send(detail, session.stdin, attempt, (error) => {
            unreadable = error;
            session.release();
          });
          break;
        case 'stored':
          if (courier === this.runtime)
            attempt.notice(`${host.name} has no Node.js 20 or later; ours was copied to ${detail}`);
          break;
        case 'has':
          delivered();
          attempt.enter('starting the daemon');
          break;
        case 'ready':
          return;
        case 'gave-up':
          throw explainGivingUp(detail, tried, this.build);
        case 'ended':
          throw unreadable ?? new LaunchFailure('final', detail + session.stderr.quoted());
      }
    }
  }
}
