// Launches one host's daemon, trying again where that can help.

import type { HostAddress } from '../core/host.ts';
import type { Cancel, LaunchEvents } from '../core/io.ts';
import { messageOf } from '../core/user-error.ts';
import { HostTry } from './host-try.ts';
import { encrypt } from './encrypt.ts';
import { LaunchFailure } from './failure.ts';
import { toLink } from './shell-stream.ts';
import type { Channel, RemoteShell, Transport } from './remote-shell.ts';
import type { LauncherSettings } from './settings.ts';
import type { LaunchQueue } from './launch-queue.ts';

/** With these pauses, doubling from the first, a host that drops every connection fails in about 3 s. */
const MAX_DROPS = 6;
const FIRST_PAUSE_MS = 50;
const NOT_UP_PAUSE_MS = 1000;
/** The keys and the configuration may be on a dead mount. */
const STUCK_FILE_MS = 500;
/** sshd starts to drop at 10 unauthenticated connections, and a jump host gets all of ours. */
const CONCURRENCY_AFTER_A_DROP = 8;

export interface LaunchContext {
  readonly settings: LauncherSettings;
  readonly transport: () => Promise<Transport>;
  /** What the shell is for. */
  readonly useShell: (remote: RemoteShell, host: HostAddress, hostTry: HostTry) => Promise<void>;
  readonly queue: LaunchQueue;
  /** How long the host may stay silent. */
  readonly timeoutSeconds: number;
  /** In seconds of uptime. It is one for all hosts, so one that a daemon has waited for in vain is tried once. */
  readonly waitUntil: number;
}

export function launchHost(context: LaunchContext, host: HostAddress, events: LaunchEvents): Cancel {
  const { params, trace } = context.settings;
  let drops = 0;
  let current: HostTry | undefined;
  let stopWaiting = context.queue.take(start);

  function start(): void {
    const hostTry = new HostTry(context.timeoutSeconds, {
      ...events,
      progress(stage) {
        trace.plm?.(5, `${host.name}: ${stage}`);
        events.progress(stage);
      },
      timedOut: failed,
    });
    current = hostTry;
    hostTry.hold(() => setTimeout(() => nameStuckFile(hostTry), STUCK_FILE_MS), clearTimeout);
    reach(hostTry).then(
      (outcome) => {
        if (hostTry === current) succeeded(hostTry, outcome);
      },
      (error: unknown) => {
        if (hostTry !== current) return;
        failed(error instanceof LaunchFailure ? error : new LaunchFailure('final', messageOf(error)));
      },
    );
  }

  function nameStuckFile(hostTry: HostTry): void {
    const path = context.settings.files.stuckOn;
    if (path) hostTry.enter(`reading ${path} here`, 'final');
  }

  async function reach(hostTry: HostTry): Promise<Channel | 'this-host'> {
    const transport = await context.transport();
    const reached = await transport.open(host, hostTry);
    if (reached === 'this-host' || !('diagnose' in reached)) return reached;
    await context.useShell(reached, host, hostTry);
    return reached.isInClear ? encrypt(reached) : reached;
  }

  function succeeded(hostTry: HostTry, outcome: Channel | 'this-host'): void {
    hostTry.succeed();
    cancel();
    if (outcome === 'this-host') events.isThisHost();
    else events.started(toLink(outcome));
  }

  function failed(failure: LaunchFailure): void {
    cancel();
    const pause = pauseBeforeRetry(failure);
    const isUnreachable = failure.kind === 'not-up';
    if (pause === undefined)
      return events.failed({ reason: failure.reason, advice: adviceFor(failure), isUnreachable });
    const summary = failure.reason.split('\n').at(-1);
    trace.plm?.(1, `${host.name}: trying again after: ${summary}`);
    const timer = setTimeout(() => (stopWaiting = context.queue.take(start)), pause);
    stopWaiting = () => clearTimeout(timer);
    events.progress(`trying again (${summary})`);
  }

  function adviceFor({ kind, reason, advice }: LaunchFailure): string | undefined {
    if (/EMFILE|too many open files/.test(reason))
      return 'each host takes up to four descriptors here; raise the hard limit (ulimit -Hn), or lower routed_radix';
    if (kind !== 'not-up') return advice;
    const seconds = params.plm_wait_for_hosts;
    const waiting =
      seconds > 0
        ? `it was tried for ${seconds} s`
        : 'for hosts that are still starting, use --wait-for-hosts SECONDS';
    return advice ? `${advice}; ${waiting}` : waiting;
  }

  function pauseBeforeRetry({ kind }: LaunchFailure): number | undefined {
    const whileStarting = process.uptime() < context.waitUntil ? NOT_UP_PAUSE_MS : undefined;
    switch (kind) {
      case 'dropped':
        context.queue.limitTo(Math.min(CONCURRENCY_AFTER_A_DROP, params.plm_rsh_num_concurrent));
        return drops < MAX_DROPS ? FIRST_PAUSE_MS * 2 ** drops++ * (0.5 + Math.random()) : whileStarting;
      case 'not-up':
        return whileStarting;
      case 'wrong-guess':
        return 0;
      case 'final':
        return undefined;
    }
  }

  function cancel(): void {
    current?.abandon();
    current = undefined;
    stopWaiting();
  }
  return cancel;
}
