// The life of one job's processes on this host: starting them, and judging how each one ends.

import { defined } from '../core/assert.ts';
import type { ByteText } from '../core/byte-text.ts';
import { SHELL_SIGNAL_BASE, type ProcFailure, type ProcFault, type StartError } from '../core/failure.ts';
import type { ProcId } from '../core/ids.ts';
import type { ProcPhase } from '../core/proc-status.ts';
import type { Trace } from '../core/trace.ts';
import type { Shepherd, NodeRank, SpawnOrder } from './host-services.ts';

/** Few enough that a kill does not wait behind them, and enough to keep the shepherd busy. */
const STARTS_IN_FLIGHT = 32;
const SIGKILL = 9;

export type Ending = 'succeeded' | 'failed' | 'stopped';

export interface LocalProc {
  readonly proc: ProcId;
  readonly world: number;
  /** Undefined while its program is being looked up. */
  readonly order: () => SpawnOrder | StartError | undefined;
  phase: ProcPhase;
  pid?: number;
  note?: string;
  /** Settled before it exits if it aborts, or if we signal it. */
  ending?: Ending;
  /** As wait(2) gives it. */
  waitStatus?: number;
  everFinalized?: boolean;
  usesPmix?: boolean;
  /** How many MPI programs it has run. */
  runs: number;
  /** It waits in MPI_Init to be released. */
  isHeld?: boolean;
  /** Its directory, once it has been started. */
  cwd?: ByteText;
  /** When it last wrote output, or else was started. */
  heardAt?: number;
  hasDumpedCore?: boolean;
  /** Its MPI program has gone without finalizing, though the rank itself may run on. */
  disconnected?: boolean;
}

export interface LocalProcEvents {
  /** It is running, or never will be. */
  launched(local: LocalProc, failure?: ProcFailure): void;
  failed(failure: ProcFailure): void;
  initialized(local: LocalProc): void;
  ended(local: LocalProc, ending: Ending): void;
}

export class LocalProcs {
  readonly byNodeRank: LocalProc[] = [];
  private readonly nodeRanks = new Map<ProcId, NodeRank>();
  private nextToStart = 0;
  private inFlight = 0;
  private live = 0;
  /** No rank starts while the job is suspended. */
  isPaused = false;
  /** The signals that we have sent, by number. */
  private readonly sent = new Set<number>();
  /** How many ranks the shepherd has been told to start. */
  startsOrdered = 0;

  constructor(
    private readonly shepherd: Shepherd,
    private readonly requireFinalize: boolean,
    private readonly trace: Trace,
    private readonly events: LocalProcEvents,
  ) {}

  get allEnded(): boolean {
    return this.live === 0;
  }

  get anyFailed(): boolean {
    return this.byNodeRank.some(({ ending }) => ending === 'failed');
  }

  nodeRankOf(proc: ProcId): NodeRank {
    return defined(this.nodeRanks.get(proc));
  }

  get(proc: ProcId): LocalProc {
    return defined(this.byNodeRank[this.nodeRankOf(proc)]);
  }

  add(proc: ProcId, world: number, order: LocalProc['order']): void {
    this.nodeRanks.set(proc, this.byNodeRank.length);
    this.byNodeRank.push({ proc, world, order, phase: 'starting', runs: 0 });
    this.live++;
  }

  startMore(): void {
    while (!this.isPaused && this.inFlight < STARTS_IN_FLIGHT && this.nextToStart < this.byNodeRank.length) {
      const nodeRank = this.nextToStart;
      const local = defined(this.byNodeRank[nodeRank]);
      const order = local.phase === 'ended' ? null : local.order();
      if (order === undefined) return;
      this.nextToStart++;
      if (order === null) continue;
      if ('reason' in order) this.refuse(local, order);
      else this.send(nodeRank, local, order);
    }
  }

  /** Those that have not started never will. */
  cancelUnstarted(world?: number): void {
    for (const local of this.byNodeRank.slice(this.nextToStart)) {
      if (local.phase === 'ended' || (world !== undefined && local.world !== world)) continue;
      local.ending ??= 'stopped';
      this.end(local);
    }
  }

  /** We are about to kill these, so from now on their end is our doing. */
  markKilledByUs(world?: number): void {
    this.cancelUnstarted(world);
    for (const local of this.byNodeRank) {
      if (local.phase === 'ended' || (world !== undefined && local.world !== world)) continue;
      if (this.hasLostItsProgram(local)) this.fail(local, { kind: 'disconnected' });
      local.ending ??= 'stopped';
    }
  }

  /** The same for a signal that asks them to end. One that was ending already is judged by how it ends. */
  signalled(signal: number, exiting: readonly NodeRank[]): void {
    const wereExiting = new Set(exiting);
    this.sent.add(signal);
    for (const [nodeRank, local] of this.byNodeRank.entries()) {
      const wasEnding = local.phase === 'ended' || wereExiting.has(nodeRank) || this.hasLostItsProgram(local);
      if (!wasEnding) local.ending ??= 'stopped';
    }
  }

  hasLostItsProgram({ phase, disconnected }: LocalProc): boolean {
    return this.requireFinalize && phase === 'initialized' && disconnected === true;
  }

  /** The shepherd is gone, and its processes with it. */
  abandon(): void {
    this.markKilledByUs();
    for (const local of this.byNodeRank) if (local.phase !== 'ended') this.end(local);
  }

  started(nodeRank: NodeRank, pid: number): void {
    const local = defined(this.byNodeRank[nodeRank]);
    local.pid = pid;
    if (local.phase === 'starting') local.phase = 'running';
    this.trace.odls?.(5, `process ${local.proc} started as pid ${pid}`);
    this.events.launched(local);
    this.answered();
  }

  notStarted(nodeRank: NodeRank, error: StartError): void {
    this.refuse(defined(this.byNodeRank[nodeRank]), error);
    this.answered();
  }

  exited(nodeRank: NodeRank, code: number, signal: number, hasDumpedCore?: boolean): void {
    const local = defined(this.byNodeRank[nodeRank]);
    local.hasDumpedCore = hasDumpedCore;
    this.trace.odls?.(
      5,
      `process ${local.proc} ${signal ? `died of signal ${signal}` : `exited with code ${code}`}`,
    );
    local.waitStatus = signal || code << 8;
    const diedOfOurs = this.sent.has(signal) || this.sent.has(code - SHELL_SIGNAL_BASE);
    const fault = diedOfOurs ? this.faultBeforeSignal(local) : this.faultOfExit(local, code, signal);
    if (fault) this.fail(local, fault);
    if (diedOfOurs) local.ending ??= 'stopped';
    this.end(local);
  }

  private faultBeforeSignal(local: LocalProc): ProcFault | undefined {
    return this.hasLostItsProgram(local) ? { kind: 'disconnected' } : undefined;
  }

  private faultOfExit(local: LocalProc, code: number, signal: number): ProcFault | undefined {
    if (local.ending) return undefined;
    if (signal)
      return { kind: 'signal', signal, outOfMemory: signal === SIGKILL && this.shepherd.outOfMemory() };
    if (code) return { kind: 'exit', code };
    return local.phase === 'initialized' && this.requireFinalize ? { kind: 'unfinalized' } : undefined;
  }

  advance(local: LocalProc, phase: 'initialized' | 'finalized'): void {
    if (phase === 'initialized' && local.phase !== 'initialized') local.runs++;
    if (local.phase !== 'ended') local.phase = phase;
    local.disconnected = false;
    local.everFinalized ||= phase === 'finalized';
    if (phase === 'initialized') this.events.initialized(local);
  }

  /** A death that we caused is never a cause. */
  fail(local: LocalProc, fault: ProcFault): void {
    if (local.ending) return;
    local.ending = 'failed';
    this.events.failed({
      ...fault,
      proc: local.proc,
      pid: local.pid,
      afterFinalize: local.phase === 'finalized',
    });
  }

  private send(nodeRank: NodeRank, local: LocalProc, order: SpawnOrder): void {
    local.cwd = order.executable.cwd;
    this.inFlight++;
    this.startsOrdered = nodeRank + 1;
    this.shepherd.spawn(nodeRank, order);
  }

  private answered(): void {
    this.inFlight--;
    if (this.inFlight <= STARTS_IN_FLIGHT / 2) this.startMore();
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
