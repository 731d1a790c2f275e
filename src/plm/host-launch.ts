// Launches one host's daemon, trying again where that can help.

import type { HostAddress } from '../core/host.ts';
import type { Cancel, LaunchEvents } from '../core/io.ts';
import { messageOf } from '../core/user-error.ts';
import { Attempt } from './attempt.ts';
import type { Bootstrap } from './bootstrap/bootstrap.ts';
import { LaunchFailure } from './failure.ts';
import { toLink } from './session-stream.ts';
import type { Session, Transport } from './session.ts';
import type { LauncherSettings } from './settings.ts';
import type { Slots } from './slots.ts';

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
  readonly bootstrap: Bootstrap;
  readonly slots: Slots;
  /** In seconds of uptime. It is one for all hosts, so one that a daemon has waited for in vain is tried once. */
  readonly waitUntil: number;
}

export function launchHost(context: LaunchContext, host: HostAddress, events: LaunchEvents): Cancel {
  const { params, trace } = context.settings;
  let drops = 0;
  let current: Attempt | undefined;
  let stopWaiting = context.slots.take(start);

  function start(): void {
    const attempt = new Attempt(params.plm_launch_timeout, {
      progress(stage) {
        trace.plm?.(5, `${host.name}: ${stage}`);
        events.progress(stage);
      },
      notice: (text) => events.notice(text),
      timedOut: failed,
    });
    current = attempt;
    attempt.hold(() => setTimeout(() => nameStuckFile(attempt), STUCK_FILE_MS), clearTimeout);
    reach(attempt).then(
      (outcome) => attempt === current && succeeded(attempt, outcome),
      (error: unknown) =>
        attempt === current &&
        failed(error instanceof LaunchFailure ? error : new LaunchFailure('final', messageOf(error))),
    );
  }

  function nameStuckFile(attempt: Attempt): void {
    const path = context.settings.files.stuckOn;
    if (path) attempt.enter(`reading ${path} here`, 'final');
  }

  async function reach(attempt: Attempt): Promise<Session | 'this-host'> {
    const transport = await context.transport();
    const session = await transport.open(host, attempt);
    if (session !== 'this-host') await context.bootstrap.startDaemon(session, host, attempt);
    return session;
  }

  function succeeded(attempt: Attempt, outcome: Session | 'this-host'): void {
    attempt.succeed();
    cancel();
    if (outcome === 'this-host') events.isThisHost();
    else events.started(toLink(outcome));
  }

  function failed(failure: LaunchFailure): void {
    cancel();
    const pause = pauseBeforeRetry(failure);
    if (pause === undefined) return events.failed({ reason: failure.reason, advice: adviceFor(failure) });
    const summary = failure.reason.split('\n').at(-1);
    trace.plm?.(1, `${host.name}: trying again after: ${summary}`);
    const timer = setTimeout(() => (stopWaiting = context.slots.take(start)), pause);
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
        context.slots.limitTo(Math.min(CONCURRENCY_AFTER_A_DROP, params.plm_rsh_num_concurrent));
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
