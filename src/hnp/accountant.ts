// Keeps a job's account.

import type { Account, AttemptRecord, CauseRecord, RankRecord } from '../core/account.ts';
import { SHELL_SIGNAL_BASE, type Failure } from '../core/failure.ts';
import type { Clock } from '../core/io.ts';
import type { Attempt } from './attempt.ts';
import type { DaemonTable } from './daemon-table.ts';
import type { JobProcs } from './job-procs.ts';
import { describeCause } from './report.ts';

const toSeconds = (milliseconds: number): number => Math.round(milliseconds) / 1000;

export function recordCause(
  cause: Failure | undefined,
  daemons: DaemonTable,
  procs?: JobProcs,
): CauseRecord | null {
  if (!cause) return null;
  const basics = { kind: cause.kind, message: describeCause(cause, daemons, procs).join('\n') };
  if (!('proc' in cause && procs))
    return 'vpid' in cause ? { ...basics, host: daemons.get(cause.vpid).name } : basics;
  const { world, rank, host } = procs.sourceOf(cause.proc);
  return { ...basics, job: world + 1, rank, host };
}

function recordRanks(procs: JobProcs): RankRecord[] {
  return Array.from({ length: procs.count }, (_, proc) => {
    const { world, rank, host } = procs.sourceOf(proc);
    const used = procs.used.get(proc);
    const waitStatus = procs.waitStatusOf(proc);
    const signal = (waitStatus ?? 0) & 0x7f;
    return {
      job: world + 1,
      rank,
      host,
      exit: waitStatus === undefined ? null : signal ? SHELL_SIGNAL_BASE + signal : waitStatus >> 8,
      signal: signal || null,
      cpuSeconds: used ? toSeconds(used.cpuSeconds * 1000) : null,
      maxRssBytes: used?.maxRssBytes ?? null,
    };
  });
}

export class Accountant {
  private readonly attempts: AttemptRecord[] = [];
  private readonly startedAt: number;
  private runningAt?: number;
  private endingAt?: number;

  constructor(
    private readonly clock: Clock,
    elapsedMs: number,
  ) {
    this.startedAt = clock.now() - elapsedMs;
  }

  ranksStarted(): void {
    if (this.attempts.length === 0 && this.endingAt === undefined) this.runningAt = this.clock.now();
  }

  attemptEnding(): void {
    this.endingAt = this.clock.now();
  }

  attemptOver({ procs, job }: Attempt, cause: Failure | undefined, ranMs: number): void {
    this.attempts.push({
      attempt: this.attempts.length,
      size: procs.worlds[0]?.size ?? 0,
      hosts: procs.nameHosts(procs.hosts),
      seconds: toSeconds(ranMs),
      cause: recordCause(cause, job.hnp.daemons, procs),
    });
  }

  close(cause: CauseRecord | null, procs?: JobProcs): Account {
    const now = this.clock.now();
    const { startedAt, endingAt = now, runningAt = endingAt } = this;
    const seconds = {
      launch: toSeconds(runningAt - startedAt),
      run: toSeconds(endingAt - runningAt),
      teardown: toSeconds(now - endingAt),
    };
    return { cause, seconds, attempts: this.attempts, ranks: procs ? recordRanks(procs) : [] };
  }
}
