// The error manager: the whole policy for failures. It is told each fact, and says whether the job goes on, is
// aborted, restarts or is finished, and what its cause is. It changes nothing: life-cycle.ts acts on the decision.

import { defined } from '../core/assert.ts';
import { reactionLevel, type Failure, type HostLoss, type Interruption } from '../core/failure.ts';
import { exitStatusOf } from './exit-status.ts';

export interface ErrorPolicy {
  readonly abortOnNonZeroStatus: boolean;
  /** Without it, no end of a rank aborts the job. */
  readonly autoCleanup: boolean;
  readonly excusesUnfinalized: boolean;
  readonly maxRestarts: number;
}

/** What the facts so far amount to. */
export interface Findings {
  readonly restarts: number;
  /** Why the current attempt has failed. */
  readonly cause?: Failure;
  /** The cause is what aborted the attempt, so an earlier failure whose report was slower may still replace it. */
  readonly isCauseOpen?: boolean;
  /** The user or the time limit has asked for the end. */
  readonly isEndRequested?: boolean;
  readonly lostHost?: HostLoss;
  /** A rank left without finalizing, which is no failure unless the others cannot end without it. */
  readonly excused?: Failure;
}

export type Fact =
  /** `afterSignal`: it happened on a host whose ranks we had already signalled. */
  | { readonly type: 'failure'; readonly failure: Failure; readonly afterSignal?: boolean }
  /** `wasRunning`: ranks there had neither been signalled nor been cleaned up. */
  | { readonly type: 'host lost'; readonly failure: HostLoss; readonly wasRunning: boolean }
  | { readonly type: 'interruption'; readonly failure: Interruption }
  | { readonly type: 'excuse expired' }
  /** The ranks run on while they are asked where they are; a `failure` follows. */
  | { readonly type: 'time is up'; readonly failure: Failure }
  /** A host's teardown killed unfinished work, or left something behind. */
  | { readonly type: 'bad teardown'; readonly failure: Failure }
  /** Every host has confirmed its clean-up, or has been given up on. */
  | { readonly type: 'attempt over'; readonly allClean: boolean; readonly canReplayStdin: boolean };

export type Action = 'go on' | 'abort' | 'restart' | 'finish';

export interface Decision {
  readonly action: Action;
  readonly findings: Findings;
}

/** The ranks' own failures. Any other would happen again, or was asked for. */
const RESTARTABLE = new Set<Failure['kind']>([
  'exit',
  'signal',
  'abort',
  'unfinalized',
  'disconnected',
  'exited-without-sync',
]);

export function decide(policy: ErrorPolicy, findings: Findings, fact: Fact): Decision {
  switch (fact.type) {
    case 'failure':
      return judge(policy, findings, fact.failure, fact.afterSignal);
    case 'excuse expired':
      return policy.autoCleanup ? abort(findings, defined(findings.excused)) : goOn(findings);
    case 'host lost': {
      const afterLoss = { ...findings, lostHost: findings.lostHost ?? fact.failure };
      return fact.wasRunning ? abort(afterLoss, fact.failure) : goOn(afterLoss);
    }
    case 'interruption':
      return abort({ ...findings, isEndRequested: true }, fact.failure);
    case 'time is up':
      return goOn({ ...findings, isEndRequested: true }, fact.failure);
    case 'bad teardown':
      return goOn(findings, fact.failure);
    case 'attempt over':
      if (fact.allClean && fact.canReplayStdin && deservesRestart(policy, findings))
        return { action: 'restart', findings: { restarts: findings.restarts + 1 } };
      return { action: 'finish', findings };
  }
}

function judge(policy: ErrorPolicy, findings: Findings, failure: Failure, afterSignal?: boolean): Decision {
  const { kind } = failure;
  const isUnfinalized = kind === 'unfinalized' || kind === 'disconnected';
  if (kind === 'unfinalized' && policy.excusesUnfinalized)
    return { action: 'go on', findings: { ...findings, excused: findings.excused ?? failure } };
  const isTolerated = policy.autoCleanup
    ? kind === 'exit' && !policy.abortOnNonZeroStatus
    : kind === 'exit' || kind === 'signal' || isUnfinalized;
  if (isTolerated) return goOn(findings, failure);
  return abort(
    findings,
    kind === 'exited-without-sync' ? (findings.excused ?? failure) : failure,
    afterSignal,
  );
}

/** The failure becomes the cause if there is none yet, and is final. */
function goOn(findings: Findings, failure?: Failure): Decision {
  return { action: 'go on', findings: { ...findings, cause: findings.cause ?? failure } };
}

function abort(findings: Findings, failure: Failure, afterSignal = false): Decision {
  const { cause, isCauseOpen } = findings;
  if (!cause) return { action: 'abort', findings: { ...findings, cause: failure, isCauseOpen: true } };
  const replacesCause = isCauseOpen && !afterSignal && mayHaveCaused(failure, cause);
  return { action: 'abort', findings: replacesCause ? { ...findings, cause: failure } : findings };
}

/** Only what happens to a rank or a host can come before a failure that mpirun has already heard of. */
function mayHaveCaused(failure: Failure, other: Failure): boolean {
  const isRemote = 'proc' in failure || 'vpid' in failure;
  return isRemote && reactionLevel(failure) < reactionLevel(other);
}

function deservesRestart({ maxRestarts }: ErrorPolicy, findings: Findings): boolean {
  const { restarts, cause, isEndRequested, lostHost } = findings;
  if (restarts >= maxRestarts || isEndRequested || lostHost || !cause) return false;
  return RESTARTABLE.has(cause.kind) && exitStatusOf(cause) !== 0;
}
