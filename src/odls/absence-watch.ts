// Notices the ranks that others would wait for in vain, where no exit code and no collective shows it:
// - One exited without initializing. Most libraries then wait in a collective, where the HNP sees them;
//   MPICH 5 waits in shared memory, which the HNP cannot see.
// - Its MPI program died, and a wrapper around that runs on.

import type { ProcFailure } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import type { LocalProc, LocalProcs } from './local-procs.ts';

/** Longer than a stalled collective takes to be noticed, since that can be named. */
const WAITING_MS = 2000;
/** A wrapper that exits in this time says more with its code than we could. */
const WRAPPER_MS = 2000;

export class AbsenceWatch {
  private readonly watches = new Map<number, Cancel>();
  private readonly wrappers = new Map<LocalProc, Cancel>();

  constructor(
    private readonly procs: LocalProcs,
    private readonly clock: Clock,
    private readonly fail: (failure: ProcFailure) => void,
  ) {}

  disconnected(local: LocalProc): void {
    if (local.phase !== 'initialized') return;
    local.disconnected = true;
    const blame = (): void => {
      if (this.procs.hasLostItsProgram(local)) this.procs.fail(local, { kind: 'disconnected' });
    };
    this.wrappers.get(local)?.();
    this.wrappers.set(local, deadline(this.clock, WRAPPER_MS, blame));
  }

  ended(local: LocalProc): void {
    const { proc, pid, world, ending, everFinalized } = local;
    this.wrappers.get(local)?.();
    this.wrappers.delete(local);
    if (this.procs.allEnded) {
      for (const cancel of this.watches.values()) cancel();
      return this.watches.clear();
    }
    if (ending || everFinalized || this.watches.has(world)) return;
    const waits = (other: LocalProc): boolean =>
      other.world === world && other.phase === 'initialized' && !other.ending;
    const blame = (): void =>
      this.fail({ kind: 'exited-without-sync', proc, pid, collective: 'start-up barrier', finalized: false });
    this.watches.set(
      world,
      deadline(this.clock, WAITING_MS, blame, () => !this.procs.byNodeRank.some(waits)),
    );
  }
}
