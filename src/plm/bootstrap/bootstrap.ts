// Turns a remote shell into a daemon: our side of the dialogue with the scripts of ./scripts.ts.

import type { HostAddress } from '../../core/host.ts';
import { obtain } from '../../core/keyed.ts';
import type { HostTry } from '../host-try.ts';
import { readBuild, type Build } from '../build.ts';
import { LaunchFailure } from '../failure.ts';
import type { RemoteShell } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { Tail } from '../tail.ts';
import { PayloadUploader } from './payload-uploader.ts';
import { daemonPayload, runtimePayload } from './payload.ts';
import { Replies } from './replies.ts';
import { manifestLine, quickStartScript, searchScript } from './scripts.ts';

const linkOption = ({ isInClear }: RemoteShell): string => (isInClear ? '--tls-link' : '--link');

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
  private readonly quickStarts = new Map<string, string>();
  /** If the quick start has failed on one host, it is likely to fail on the others. */
  private guessing = true;
  private readonly daemon: PayloadUploader;
  private readonly runtime: PayloadUploader;

  constructor(private readonly settings: LauncherSettings) {
    this.daemon = new PayloadUploader('the daemon', () => daemonPayload(settings.payloadDir, this.build));
    this.runtime = new PayloadUploader('Node.js', () => runtimePayload(settings.nodePath));
  }

  private get build(): Build {
    return (this.knownBuild ??= readBuild(this.settings.payloadDir));
  }

  /** Resolves once the daemon runs, with the shell's stdout at the first byte of the link. */
  async startDaemon(remote: RemoteShell, host: HostAddress, hostTry: HostTry): Promise<void> {
    const replies = new Replies(remote);
    hostTry.lastWords = () => replies.noise.quoted() + remote.stderr.quoted();
    for (let reply = await replies.next(); reply.word !== 'hello'; reply = await replies.next()) {
      if (reply.word === 'ended') throw remote.diagnose(reply.detail + hostTry.lastWords());
    }
    hostTry.lastWords = () => remote.stderr.quoted();
    remote.stderr.clear();
    hostTry.enter('starting the daemon', 'final');
    if (!(this.guessing && (await this.startQuickly(remote, replies)))) {
      await this.search(remote, replies, host, hostTry);
    }
    remote.stderr.clear();
    replies.handOver();
  }

  private async startQuickly(remote: RemoteShell, replies: Replies): Promise<boolean> {
    const option = linkOption(remote);
    remote.stdin.write(
      obtain(this.quickStarts, option, () => quickStartScript(this.settings, this.build, option)),
    );
    const { word, detail } = await replies.next();
    if (word !== 'ended') return word === 'ready';
    this.guessing = false;
    throw new LaunchFailure('wrong-guess', detail + remote.stderr.quoted());
  }

  private async search(
    remote: RemoteShell,
    replies: Replies,
    host: HostAddress,
    hostTry: HostTry,
  ): Promise<void> {
    remote.stdin.write(
      searchScript(this.settings, this.build, await this.daemon.payload(), linkOption(remote)),
    );
    const tried = new Tail();
    let uploader = this.daemon;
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
          uploader = detail === 'runtime' ? this.runtime : this.daemon;
          delivered = await uploader.turn(hostTry);
          remote.stdin.write(manifestLine(await uploader.payload()));
          break;
        case 'send':
          await uploader.send(detail, remote.stdin, hostTry, (error) => {
            unreadable = error;
            remote.release();
          });
          break;
        case 'stored':
          if (uploader === this.runtime)
            hostTry.notice(`${host.name} has no Node.js 20 or later; ours was copied to ${detail}`);
          break;
        case 'has':
          delivered();
          hostTry.enter('starting the daemon');
          break;
        case 'ready':
          return;
        case 'gave-up':
          throw explainGivingUp(detail, tried, this.build);
        case 'ended':
          throw unreadable ?? new LaunchFailure('final', detail + remote.stderr.quoted());
      }
    }
  }
}
