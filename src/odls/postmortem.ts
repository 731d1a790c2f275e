// Looks for the core of a host's first crash. The host confirms its clean-up only once that is done.

import { SHELL_SIGNAL_BASE, type ProcFailure } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { Latch } from '../core/latch.ts';
import type { CoreDump } from '../core/proc-status.ts';
import type { Lookups } from './host-services.ts';
import type { LocalProc } from './local-procs.ts';

/** Shorter than the HNP waits for a confirmation. */
const LONGEST_MS = 8500;
/** QUIT, ILL, TRAP, ABRT, BUS, FPE, SEGV, XCPU, XFSZ and SYS. */
const DUMPING_SIGNALS = [3, 4, 5, 6, 7, 8, 11, 24, 25, 31];

export class Postmortem {
  private result?: Latch<{ readonly dump?: CoreDump }>;
  private cancelTimer?: Cancel;

  constructor(
    private readonly lookups: Lookups,
    private readonly clock: Clock,
    private readonly mayDump: boolean,
  ) {}

  examine(failure: ProcFailure, { proc, pid, cwd, hasDumpedCore }: LocalProc): void {
    const isWrapped = failure.kind === 'exit' && DUMPING_SIGNALS.includes(failure.code - SHELL_SIGNAL_BASE);
    if (this.result || cwd === undefined || !(hasDumpedCore || (isWrapped && this.mayDump))) return;
    this.result = new Latch();
    this.cancelTimer = this.clock.after(LONGEST_MS, () => this.finish());
    this.lookups.findCoreDump({ cwd, pid: hasDumpedCore ? pid : undefined }, (found) =>
      this.finish(found && { proc, ...found }),
    );
  }

  whenDone(action: (dump?: CoreDump) => void): void {
    if (this.result) this.result.when(({ dump }) => action(dump));
    else action();
  }

  /** With no dump, for a user who will wait no longer. */
  finish(dump?: CoreDump): void {
    this.cancelTimer?.();
    if (this.result && !this.result.value) this.result.set({ dump });
  }
}
