// Notices a process that exited without initializing while its neighbours wait for it. Most libraries
// wait in a collective, where the HNP sees them; MPICH 5 waits in shared memory, where nobody does.

import type { ProcFailure } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import type { LocalProc, LocalProcs } from './local-procs.ts';

/** Longer than a stalled collective takes to be noticed, since that can be named. */
const WAITING_MS = 2000;

export class Absentees {
  private readonly watches = new Map<number, Cancel>();

  constructor(
    private readonly procs: LocalProcs,
    private readonly clock: Clock,
    private readonly fail: (failure: ProcFailure) => void,
  ) {}

  ended({ proc, pid, world, ending, everFinalized }: LocalProc): void {
    if (this.procs.allEnded) {
      for (const cancel of this.watches.values()) cancel();
      return this.watches.clear();
    }
    if (ending || everFinalized || this.watches.has(world)) return;
    const waits = (other: LocalProc): boolean =>
      other.world === world && other.phase === 'initialized' && !other.ending;
    const blame = (): void =>
      this.fail({ kind: 'deserted', proc, pid, collective: 'start-up barrier', finalized: false });
    this.watches.set(
      world,
      deadline(this.clock, WAITING_MS, blame, () => !this.procs.bySlot.some(waits)),
    );
  }
}
