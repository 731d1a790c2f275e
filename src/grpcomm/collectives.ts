// Barriers and allgathers of one job. A daemon passes one contribution up when every member below it
// has arrived; the root sends the result back down the links that contributed. Lost processes are not waited for.

import { HNP_VPID, type JobId, type ProcId, type Vpid } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { obtain } from '../core/keyed.ts';
import type { Collective, Gathered } from '../core/pmi-runtime.ts';
import type { PendingCollective } from '../core/proc-status.ts';
import { contains, formatRanges, subtract, toRanges, union, type Ranges } from '../core/ranges.ts';
import type { Trace } from '../core/trace.ts';
import type { World } from '../core/world.ts';
import type { Router } from '../routed/router.ts';
import type { Of } from '../wire/messages.ts';
import { MembersBelow, type Members } from './members-below.ts';

/** Quick collectives cost no extra message; a slow one is checked for members that have exited. */
const STALL_MS = 500;

interface Call extends Collective {
  readonly sequence: number;
}

interface Operation {
  readonly call: Call;
  /** The members on this host, and the children, that have yet to arrive. */
  readonly awaitedProcs: Set<ProcId>;
  readonly awaitedChildren: Set<Vpid>;
  isGathered: boolean;
  hasLocalData: boolean;
  stalled: boolean;
  readonly parts: (readonly Uint8Array[])[];
  readonly locals: Map<ProcId, (result: Gathered) => void>;
  readonly children: Vpid[];
  readonly cancelTimer: Cancel;
}

export interface CollectiveDependencies {
  readonly job: JobId;
  readonly worlds: readonly World[];
  readonly router: Router;
  readonly clock: Clock;
  readonly trace: Trace;
  /** At the root: `stalled()` has gained an entry. */
  onStall(): void;
}

const signatureOf = ({ name, members }: Collective): string => `${name} of ${formatRanges(members)}`;
const keyOf = (call: Call): string => `${signatureOf(call)} #${call.sequence}`;

export class Collectives {
  private readonly members: MembersBelow;
  private readonly operations = new Map<string, Operation>();
  private readonly callsMade = new Map<string, Map<ProcId, number>>();
  private serial = 0;
  private lost: Ranges = [];

  constructor(private readonly deps: CollectiveDependencies) {
    this.members = new MembersBelow(deps.router, deps.worlds);
  }

  join(
    proc: ProcId,
    collective: Collective,
    data: Uint8Array | null,
    done: (result: Gathered) => void,
  ): void {
    // A lost process's wrapper may live on and run another program, which takes no part in collectives.
    if (contains(this.lost, proc)) return;
    const made = obtain(this.callsMade, signatureOf(collective), () => new Map<ProcId, number>());
    const sequence = made.get(proc) ?? 0;
    made.set(proc, sequence + 1);
    const operation = this.operationFor({ name: collective.name, members: collective.members, sequence });
    this.deps.trace.grpcomm?.(10, `process ${proc} joins ${keyOf(operation.call)}`);
    operation.locals.set(proc, done);
    operation.hasLocalData ||= data !== null;
    operation.awaitedProcs.delete(proc);
    this.add(operation, data ? [data] : []);
  }

  contribute(message: Of<'contribution'>, child: Vpid): void {
    if (this.isGone(child, message)) return;
    const operation = this.operationFor(message);
    operation.children.push(child);
    operation.awaitedChildren.delete(child);
    this.add(operation, message.parts);
  }

  /** A child says this only before it contributes, so the operation cannot have been released yet. */
  childStalled(call: Call, child: Vpid): void {
    if (!this.isGone(child, call)) this.stall(call);
  }

  /** These processes have died, and the job goes on. */
  strike(procs: Ranges): void {
    this.lost = union(this.lost, procs);
    for (const [key, operation] of this.operations) {
      const live = this.liveMembersBelow(operation.call);
      for (const proc of operation.awaitedProcs)
        if (!live.procs.has(proc)) operation.awaitedProcs.delete(proc);
      for (const child of operation.awaitedChildren)
        if (!live.children.has(child)) operation.awaitedChildren.delete(child);
      if (live.procs.size + live.children.size > 0) {
        this.add(operation, []);
      } else {
        operation.cancelTimer();
        this.operations.delete(key);
      }
    }
  }

  private stall(call: Call): void {
    const operation = this.operationFor(call);
    if (operation.stalled) return;
    operation.stalled = true;
    const { job, router, trace } = this.deps;
    trace.grpcomm?.(
      1,
      `${keyOf(call)} still waits for ${operation.awaitedProcs.size} processes here and ${operation.awaitedChildren.size} daemons`,
    );
    if (router.vpid === HNP_VPID) this.deps.onStall();
    else router.toParent({ type: 'collective_stalled', job, ...operation.call });
  }

  release(message: Of<'release'>): void {
    const operation = this.operations.get(keyOf(message));
    if (!operation) return;
    this.operations.delete(keyOf(message));
    this.deps.trace.grpcomm?.(1, `${keyOf(message)} released, with ${message.parts.length} parts`);
    this.deps.trace.daemons?.(1, 'orted_cmd: received message_local_procs');
    this.deps.router.toChildren(operation.children, message);
    const result = { parts: message.parts, serial: message.serial };
    for (const done of operation.locals.values()) done(result);
  }

  stalled(): Collective[] {
    return [...this.operations.values()].filter(({ stalled }) => stalled).map(({ call }) => call);
  }

  /** Those in which processes of this host wait. */
  pending(): PendingCollective[] {
    return [...this.operations.values()]
      .filter(({ locals }) => locals.size > 0)
      .map(({ call, locals, hasLocalData }) => ({
        ...call,
        arrived: toRanges(locals.keys()),
        hasData: hasLocalData,
      }));
  }

  close(): void {
    for (const operation of this.operations.values()) operation.cancelTimer();
  }

  private operationFor({ name, members, sequence }: Call): Operation {
    const call = { name, members, sequence };
    return obtain(this.operations, keyOf(call), () => {
      const { procs, children } = this.liveMembersBelow(call);
      return {
        call,
        awaitedProcs: procs,
        awaitedChildren: children,
        isGathered: false,
        hasLocalData: false,
        stalled: false,
        parts: [],
        locals: new Map(),
        children: [],
        cancelTimer: this.deps.clock.after(STALL_MS, () => this.stall(call)),
      };
    });
  }

  private liveMembersBelow({ members }: Collective): Members {
    return this.members.find(subtract(members, this.lost));
  }

  /** We hear of deaths before a child does. If it has no live member left, the operation may be long over. */
  private isGone(child: Vpid, collective: Collective): boolean {
    return this.lost.length > 0 && !this.liveMembersBelow(collective).children.has(child);
  }

  private add(operation: Operation, parts: readonly Uint8Array[]): void {
    operation.parts.push(parts);
    if (operation.isGathered || operation.awaitedProcs.size + operation.awaitedChildren.size > 0) return;
    operation.isGathered = true;
    operation.cancelTimer();
    const { job, router, trace } = this.deps;
    trace.daemons?.(1, 'orted_cmd: received collective data cmd');
    trace.grpcomm?.(5, `${keyOf(operation.call)} has all members below this daemon`);
    const gathered = { job, ...operation.call, parts: operation.parts.splice(0).flat() };
    if (router.vpid === HNP_VPID) this.release({ type: 'release', ...gathered, serial: ++this.serial });
    else router.toParent({ type: 'contribution', ...gathered });
  }
}
