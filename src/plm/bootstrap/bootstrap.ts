// Turns a remote shell into a daemon, and sends the host what it lacks for that.

import { basename } from 'node:path';
import { defined } from '../../core/assert.ts';
import type { HostAddress } from '../../core/host.ts';
import { obtain } from '../../core/keyed.ts';
import type { Payload } from '../../core/payload.ts';
import type { HostTry } from '../host-try.ts';
import { readBuild, type Build } from '../build.ts';
import { usesTree } from '../choice.ts';
import { LaunchFailure } from '../failure.ts';
import type { RemoteShell } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import type { Tail } from '../tail.ts';
import { cacheEntries, type CacheEntries } from './cache-layout.ts';
import { Dialogue } from './dialogue.ts';
import { Distribution } from './distribution.ts';
import { daemonPayload, findSnapshot, keptIn, LABELS, runtimePayload } from './payload.ts';
import { copyScript, quickStartScript, searchScript } from './scripts.ts';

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
  private readonly build: Build;
  private readonly entries: CacheEntries;
  /** By cache entry. */
  private readonly distributions: Readonly<Record<string, Distribution>>;
  private readonly quickStarts = new Map<string, string>();
  /** If the quick start has failed on one host, it is likely to fail on the others. */
  private guessing = true;

  constructor(private readonly settings: LauncherSettings) {
    const { payloadDir } = settings;
    this.build = readBuild(payloadDir);
    this.entries = cacheEntries(this.build.id);
    const { daemon, runtime, pairedDaemon } = this.entries;
    this.distributions = {
      [daemon]: new Distribution(LABELS.daemon, () => daemonPayload(daemon, payloadDir, this.build)),
      [runtime]: new Distribution(LABELS.runtime, () => runtimePayload(runtime)),
      [pairedDaemon]: new Distribution(LABELS.daemon, () =>
        daemonPayload(pairedDaemon, payloadDir, this.build, findSnapshot(payloadDir)),
      ),
    };
  }

  /** Resolves once the daemon runs, with the shell's stdout at the first byte of the link. */
  async startDaemon(remote: RemoteShell, host: HostAddress, hostTry: HostTry): Promise<void> {
    const dialogue = new Dialogue(remote, host.name, hostTry, this.settings.trace);
    await dialogue.awaitGreeting();
    const hasStarted = this.guessing && (await this.startQuickly(dialogue, linkOption(remote)));
    if (!hasStarted) await this.search(dialogue, remote, host, hostTry);
    dialogue.handOver();
  }

  /** Resolves once the host has these in its cache. */
  async copy(
    payloads: readonly Payload[],
    remote: RemoteShell,
    host: HostAddress,
    hostTry: HostTry,
  ): Promise<void> {
    const dialogue = new Dialogue(remote, host.name, hostTry, this.settings.trace);
    await dialogue.awaitGreeting();
    await dialogue.serve(copyScript(payloads), {
      lacks: (entry) => Promise.resolve(defined(payloads.find((payload) => payload.entry === entry))),
      gaveUp: (missing, tried) => explainGivingUp(missing, tried, this.build),
    });
  }

  private async startQuickly(dialogue: Dialogue, option: string): Promise<boolean> {
    const { settings, build, entries } = this;
    const script = obtain(this.quickStarts, option, () => quickStartScript(settings, build, entries, option));
    try {
      return await dialogue.guess(script);
    } catch (error) {
      this.guessing = false;
      throw error;
    }
  }

  private async search(
    dialogue: Dialogue,
    remote: RemoteShell,
    host: HostAddress,
    hostTry: HostTry,
  ): Promise<void> {
    const { settings, build, entries } = this;
    const directories: string[] = [];
    let lackedRuntime = false;
    await dialogue.serve(searchScript(settings, build, entries, linkOption(remote)), {
      lacks: async (entry) => {
        lackedRuntime ||= entry === entries.runtime;
        const distribution = this.distributionOf(entry);
        return (await distribution.nextStep(host, hostTry)) === 'send' ? distribution.payload() : undefined;
      },
      has(directory) {
        directories.push(directory);
        if (lackedRuntime && basename(directory) === entries.runtime)
          hostTry.events.runtimeCopied?.(directory);
      },
      gaveUp: (missing, tried) => explainGivingUp(missing, tried, build),
    });
    if (lackedRuntime) await this.enlistAsPeer(remote, hostTry, directories);
  }

  /** Only Node.js is worth another login. The daemon that is paired with it goes along. */
  private async enlistAsPeer(
    remote: RemoteShell,
    hostTry: HostTry,
    directories: readonly string[],
  ): Promise<void> {
    const { params, env, trace } = this.settings;
    const { passOn } = hostTry.events;
    if (!passOn || !usesTree(params, env)) return;
    const payloads = await Promise.all(
      directories.map(async (path) => keptIn(path, await this.distributionOf(basename(path)).payload())),
    );
    const peer = async (host: HostAddress): Promise<boolean> => {
      const problem = await new Promise<string | undefined>((resolve) => passOn(host, payloads, resolve));
      if (problem) trace.plm?.(1, `${host.name}: another host could not send it Node.js: ${problem}`);
      return problem === undefined;
    };
    void hostTry.outcome.then((hasStarted) => {
      if (hasStarted) this.distributionOf(this.entries.runtime).addPeer(peer, remote.ended);
    });
  }

  private distributionOf(entry: string): Distribution {
    return defined(this.distributions[entry]);
  }
}
