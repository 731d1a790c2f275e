// Tells the HNP which processes have ended, many to a message.

import type { ProcId } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { toRanges } from '../core/ranges.ts';
import type { Of } from '../wire/messages.ts';
import type { Ending, LocalProc } from './local-procs.ts';

const BATCH_MS = 50;

type Batch = Pick<Of<'procs_ended'>, 'procs' | 'failed' | 'stopped' | 'statuses'>;

export class ExitReports {
  private procs: ProcId[] = [];
  private failed: ProcId[] = [];
  private stopped = 0;
  private statuses: [ProcId, number | null][] = [];
  private cancelTimer?: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly send: (batch: Batch) => void,
  ) {}

  add({ proc, waitStatus }: LocalProc, ending: Ending, last: boolean): void {
    if (waitStatus !== 0) this.statuses.push([proc, waitStatus ?? null]);
    this.procs.push(proc);
    if (ending === 'failed') this.failed.push(proc);
    if (ending === 'stopped') this.stopped++;
    if (last) this.flush();
    else this.cancelTimer ??= this.clock.after(BATCH_MS, () => this.flush());
  }

  private flush(): void {
    this.cancelTimer?.();
    const { stopped, statuses } = this;
    this.send({ procs: toRanges(this.procs), failed: toRanges(this.failed), stopped, statuses });
    this.statuses = [];
    this.procs = [];
    this.failed = [];
    this.stopped = 0;
    this.cancelTimer = undefined;
  }
}
