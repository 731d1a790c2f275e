// The life of one job's processes on this host: starting them, and judging how each one ends.

import type { ProcFailure, ProcFault, StartError } from '../core/failure.ts';
import type { ProcId } from '../core/ids.ts';
import type { ProcPhase, ProcStatus } from '../core/proc-status.ts';
import type { Trace } from '../core/trace.ts';
import type { Shepherd, Slot, SpawnOrder } from './site.ts';

/** Few enough that a kill does not wait behind them, and enough to keep the shepherd busy. */
const STARTS_IN_FLIGHT = 32;
const SIGKILL = 9;

export type Ending = 'succeeded' | 'failed' | 'stopped';

export interface LocalProc {
  readonly proc: ProcId;
  readonly world: number;
  readonly order: () => SpawnOrder | StartError;
  phase: ProcPhase;
  pid?: number;
  note?: string;
  /** Settled before it exits if it aborts, or if we signal it. */
  ending?: Ending;
  everFinalized?: boolean;
}

export interface LocalProcEvents {
  /** It is running, or never will be. */
  launched(local: LocalProc, failure?: ProcFailure): void;
  failed(failure: ProcFailure): void;
  ended(local: LocalProc, ending: Ending): void;
}

export class LocalProcs {
  readonly bySlot: LocalProc[] = [];
  private readonly slots = new Map<ProcId, Slot>();
  private nextSlot = 0;
  private inFlight = 0;
  private live = 0;
  private paused = false;
  /** How many slots the shepherd has been told of. */
  slotsUsed = 0;

  constructor(
    private readonly shepherd: Shepherd,
    private readonly requireFinalize: boolean,
    private readonly trace: Trace,
    private readonly events: LocalProcEvents,
  ) {}

  get allEnded(): boolean {
    return this.live === 0;
  }

  slotOf(proc: ProcId): Slot {
    return this.slots.get(proc)!;
  }

  get(proc: ProcId): LocalProc {
    return this.bySlot[this.slotOf(proc)]!;
  }

  add(proc: ProcId, world: number, order: LocalProc['order']): void {
    this.slots.set(proc, this.bySlot.length);
    this.bySlot.push({ proc, world, order, phase: 'starting' });
    this.live++;
  }

  pause(paused: boolean): void {
    this.paused = paused;
  }

  startMore(): void {
    while (!this.paused && this.inFlight < STARTS_IN_FLIGHT && this.nextSlot < this.bySlot.length) {
      const slot = this.nextSlot++;
      const local = this.bySlot[slot]!;
      if (local.phase === 'ended') continue;
      const order = local.order();
      if ('reason' in order) this.refuse(local, order);
      else this.send(slot, order);
    }
  }

  /** From now on the end of these is our doing, and those that have not started never will. */
  excuse(world?: number): void {
    for (const [slot, local] of this.bySlot.entries()) {
      if (local.phase === 'ended' || (world !== undefined && local.world !== world)) continue;
      local.ending ??= 'stopped';
      if (slot >= this.nextSlot) this.end(local);
    }
  }

  /** The shepherd is gone, and its processes with it. */
  abandon(): void {
    this.excuse();
    for (const local of this.bySlot) if (local.phase !== 'ended') this.end(local);
  }

  started(slot: Slot, pid: number): void {
    const local = this.bySlot[slot]!;
    local.pid = pid;
    if (local.phase === 'starting') local.phase = 'running';
    this.trace.odls?.(5, `process ${local.proc} started as pid ${pid}`);
    this.events.launched(local);
    this.answered();
  }

  notStarted(slot: Slot, error: StartError): void {
    this.refuse(this.bySlot[slot]!, error);
    this.answered();
  }

  exited(slot: Slot, code: number, signal: number): void {
    const local = this.bySlot[slot]!;
    this.trace.odls?.(
      5,
      `process ${local.proc} ${signal ? `died of signal ${signal}` : `exited with code ${code}`}`,
    );
    if (local.ending) return this.end(local);
    if (signal)
      this.fail(local, {
        kind: 'signal',
        signal,
        outOfMemory: signal === SIGKILL && this.shepherd.outOfMemory(),
      });
    else if (code) this.fail(local, { kind: 'exit', code });
    else if (local.phase === 'initialized' && this.requireFinalize) this.fail(local, { kind: 'unfinalized' });
    this.end(local);
  }

  advance(local: LocalProc, phase: 'initialized' | 'finalized'): void {
    if (local.phase !== 'ended') local.phase = phase;
    local.everFinalized ||= phase === 'finalized';
  }

  /** A death that we caused is never a cause. */
  fail(local: LocalProc, fault: ProcFault): void {
    if (local.ending) return;
    local.ending = 'failed';
    this.events.failed({ ...fault, proc: local.proc, pid: local.pid });
  }

  status(): ProcStatus[] {
    return this.bySlot.map(({ proc, pid, phase, note }) => ({ proc, pid, phase, note }));
  }

  private send(slot: Slot, order: SpawnOrder): void {
    this.inFlight++;
    this.slotsUsed = slot + 1;
    this.shepherd.spawn(slot, order);
  }

  private answered(): void {
    if (--this.inFlight <= STARTS_IN_FLIGHT / 2) this.startMore();
  }

  private refuse(local: LocalProc, error: StartError): void {
    const failure = local.ending ? undefined : ({ kind: 'start', ...error, proc: local.proc } as const);
    // A spawn that fails is its caller's to handle, and does not fail the job.
    local.ending ??= local.world === 0 ? 'failed' : 'stopped';
    this.events.launched(local, failure);
    this.end(local);
  }

  private end(local: LocalProc): void {
    local.phase = 'ended';
    local.note = undefined;
    this.live--;
    this.events.ended(local, local.ending ?? 'succeeded');
  }
}
