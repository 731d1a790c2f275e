// The error manager: the whole policy for failures. It is told each fact, and says whether the job goes on, tells
// its survivors, is aborted, restarts or is finished, and what its cause is. It changes nothing: life-cycle.ts acts
// on the decision.

import { defined } from '../core/assert.ts';
import { reactionLevel, type Failure, type HostLoss, type Interruption } from '../core/failure.ts';
import { exitStatusOf } from './exit-status.ts';

export interface ErrorPolicy {
  readonly abortOnNonZeroStatus: boolean;
  /** Without it, no end of a rank aborts the job. */
  readonly autoCleanup: boolean;
  readonly excusesUnfinalized: boolean;
  readonly maxRestarts: number;
  readonly survivesLosses: boolean;
}

/** What the facts so far amount to. */
export interface Findings {
  readonly restarts: number;
  /** How many attempts in a row have failed at once. */
  readonly quickFailures?: number;
  /** By host: how often an attempt's cause lay there. */
  readonly strikes?: ReadonlyMap<string, number>;
  /** Why the current attempt has failed. */
  readonly cause?: Failure;
  /** The cause is what aborted the attempt, so an earlier failure whose report was slower may still replace it. */
  readonly isCauseOpen?: boolean;
  readonly isAborted?: boolean;
  /** The user or the time limit has asked for the end, or the ranks have done their work. */
  readonly isFinal?: boolean;
  /** A rank left without finalizing, which is no failure unless the others cannot end without it. */
  readonly excused?: Failure;
  /** ULFM: the ranks have asked to be told of deaths. */
  readonly areRanksListening?: boolean;
  /** The first death that the survivors were told of, and one that they may still fail to cope with. */
  readonly firstLoss?: Failure;
  readonly recentLoss?: Failure;
}

export type Fact =
  /** `afterSignal`: it happened on a host whose ranks we had already signalled. */
  | { readonly type: 'failure'; readonly failure: Failure; readonly afterSignal?: boolean }
  /** `wasRunning`: ranks there had neither been signalled nor been cleaned up. */
  | { readonly type: 'host lost'; readonly failure: HostLoss; readonly wasRunning: boolean }
  | { readonly type: 'interruption'; readonly failure: Interruption }
  | { readonly type: 'excuse expired' }
  | { readonly type: 'ranks listen' }
  | { readonly type: 'loss survived' }
  /** `hasSurvivors`: some rank was not lost. */
  | { readonly type: 'ranks ended'; readonly hasSurvivors: boolean }
  /** The ranks run on while they are asked where they are; a `failure` follows. */
  | { readonly type: 'time is up'; readonly failure: Failure }
  /** A host's teardown killed unfinished work, or left something behind. */
  | { readonly type: 'bad teardown'; readonly failure: Failure }
  | AttemptOver;

/** Every host has confirmed its clean-up, is lost, or has been given up on. */
interface AttemptOver {
  readonly type: 'attempt over';
  /** Each host is clean, or is lost and so will be fenced. */
  readonly isAccountedFor: boolean;
  readonly canReplayStdin: boolean;
  readonly ranMs: number;
  /** The name of the host where the cause lay. */
  readonly host?: string;
}

export type Action = 'go on' | 'tell survivors' | 'abort' | 'restart' | 'finish';

export interface Decision {
  readonly action: Action;
  readonly findings: Findings;
}

/** The ways in which a rank can go without finalizing. */
const DEATHS = new Set<Failure['kind']>(['exit', 'signal', 'unfinalized', 'disconnected']);
/** The failures of ranks and hosts. Any other would happen again, or was asked for. */
const RESTARTABLE = new Set<Failure['kind']>([
  ...DEATHS,
  'abort',
  'exited-without-sync',
  'stalled',
  'host',
  'lost',
]);

/** An attempt that ran for less than this failed at once. */
const QUICK_FAILURE_MS = 10_000;
const LONGEST_BACK_OFF_MS = 60_000;
const STRIKES_TO_SET_ASIDE = 2;

export function decide(policy: ErrorPolicy, findings: Findings, fact: Fact): Decision {
  switch (fact.type) {
    case 'failure':
      return judge(policy, findings, fact.failure, fact.afterSignal);
    case 'excuse expired':
      return policy.autoCleanup ? abort(findings, defined(findings.excused)) : goOn(findings);
    case 'host lost':
      if (!fact.wasRunning) return goOn(findings);
      return canSurvive(policy, findings)
        ? tellSurvivors(findings, fact.failure)
        : abort(findings, fact.failure);
    case 'ranks listen':
      return goOn({ ...findings, areRanksListening: true });
    case 'loss survived':
      return goOn({ ...findings, recentLoss: undefined });
    case 'ranks ended': {
      const cause = findings.cause ?? (fact.hasSurvivors ? undefined : findings.firstLoss);
      return goOn({ ...findings, isFinal: findings.isFinal || !cause }, cause);
    }
    case 'interruption':
      return abort({ ...findings, isFinal: true }, fact.failure);
    case 'time is up':
      return goOn({ ...findings, isFinal: true }, fact.failure);
    case 'bad teardown':
      return goOn(findings, fact.failure);
    case 'attempt over':
      if (fact.isAccountedFor && fact.canReplayStdin && deservesRestart(policy, findings))
        return { action: 'restart', findings: carryOver(findings, fact) };
      return { action: 'finish', findings };
  }
}

export function deservesRestart(
  { maxRestarts }: Pick<ErrorPolicy, 'maxRestarts'>,
  { restarts, cause, isFinal }: Findings,
): boolean {
  if (restarts >= maxRestarts || isFinal || !cause) return false;
  return RESTARTABLE.has(cause.kind) && exitStatusOf(cause) !== 0;
}

/** One quick failure may be bad luck, and is restarted at once. */
export function backOffMsOf({ quickFailures = 0 }: Findings, firstMs: number): number {
  if (quickFailures < 2) return 0;
  return Math.min(Math.max(firstMs, LONGEST_BACK_OFF_MS), firstMs * 2 ** Math.min(30, quickFailures - 2));
}

export function hostsToSetAside({ strikes = new Map<string, number>() }: Findings): Set<string> {
  return new Set([...strikes].flatMap(([host, count]) => (count >= STRIKES_TO_SET_ASIDE ? host : [])));
}

/** What the next attempt starts with. A host that failed as a whole is set aside at once, and is not the job's fault. */
function carryOver(findings: Findings, { ranMs, host }: AttemptOver): Findings {
  const { restarts, cause, quickFailures = 0 } = findings;
  const isHostsFault = cause?.kind === 'lost' || cause?.kind === 'host';
  const strikes = new Map(findings.strikes);
  if (host !== undefined)
    strikes.set(host, (strikes.get(host) ?? 0) + (isHostsFault ? STRIKES_TO_SET_ASIDE : 1));
  const isQuick = ranMs < QUICK_FAILURE_MS && cause?.kind !== 'lost';
  return { restarts: restarts + 1, quickFailures: isQuick ? quickFailures + 1 : 0, strikes };
}

function judge(policy: ErrorPolicy, findings: Findings, failure: Failure, afterSignal?: boolean): Decision {
  const { kind } = failure;
  const leavesPeersWaiting = DEATHS.has(kind) && 'proc' in failure && !failure.afterFinalize;
  if (leavesPeersWaiting && canSurvive(policy, findings)) return tellSurvivors(findings, failure);
  if (kind === 'unfinalized' && policy.excusesUnfinalized)
    return { action: 'go on', findings: { ...findings, excused: findings.excused ?? failure } };
  const isTolerated = policy.autoCleanup ? kind === 'exit' && !policy.abortOnNonZeroStatus : DEATHS.has(kind);
  if (isTolerated) return goOn(findings, failure);
  // A program that cannot cope with a death aborts when it is told of one.
  if (kind === 'abort' && findings.recentLoss) return abort(findings, findings.recentLoss);
  return abort(
    findings,
    kind === 'exited-without-sync' ? (findings.excused ?? failure) : failure,
    afterSignal,
  );
}

function canSurvive({ survivesLosses }: ErrorPolicy, { areRanksListening, isAborted }: Findings): boolean {
  return survivesLosses && areRanksListening === true && !isAborted;
}

function tellSurvivors(findings: Findings, loss: Failure): Decision {
  const { firstLoss = loss, recentLoss = loss } = findings;
  return { action: 'tell survivors', findings: { ...findings, firstLoss, recentLoss } };
}

/** The failure becomes the cause if there is none yet, and is final. */
function goOn(findings: Findings, failure?: Failure): Decision {
  return { action: 'go on', findings: { ...findings, cause: findings.cause ?? failure } };
}

function abort(before: Findings, failure: Failure, afterSignal = false): Decision {
  const findings = { ...before, isAborted: true };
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
