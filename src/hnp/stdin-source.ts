// Sends mpirun's stdin to the hosts that read it, no faster than the slowest reader takes it.

import { defined } from '../core/assert.ts';
import type { Vpid } from '../core/ids.ts';
import { vpidOf, vpidsOf } from '../core/layout.ts';
import type { Of } from '../wire/messages.ts';
import type { World } from '../core/world.ts';
import type { JobRequest } from './request.ts';

const WINDOW = 512 * 1024;
/** More is asked for once this much of the window is free. */
const LEAST_REQUEST = WINDOW / 4;
/** A reader that is this far behind another holds that one up. */
export const STALLING_LAG = WINDOW - LEAST_REQUEST;
/** Checks come once a second. */
const CHECKS_BEFORE_NOTICE = 10;
/** Input is kept for a restart up to this much: far more than any input deck. */
const REPLAY_LIMIT = 64 * 1024 * 1024;

/** The attempt that reads stdin. */
export interface StdinTarget {
  readonly isRunning: boolean;
  readonly procs: { readonly worlds: readonly World[] };
  /** Returns the function that sends to these hosts. */
  openStdin(hosts: readonly Vpid[]): (bytes: Uint8Array | null) => void;
}

export class StdinSource {
  /** All of the input so far, while a restart might need it. */
  private replay?: (Uint8Array | null)[];
  private received = 0;
  private requested = 0;
  private target?: StdinTarget;
  private stalledChecks = 0;
  private readonly taken = new Map<Vpid, number>();
  private send?: (bytes: Uint8Array | null) => void;

  constructor(
    private readonly readers: JobRequest['stdin'],
    keep: boolean,
    private readonly want: (bytes: number) => void,
  ) {
    if (keep) this.replay = [];
  }

  get canReplay(): boolean {
    return this.replay !== undefined;
  }

  attach(target: StdinTarget): void {
    const { readers } = this;
    if (readers === 'none') return;
    const { layout } = defined(target.procs.worlds[0]);
    const hosts = readers === 'all' ? vpidsOf(layout) : [vpidOf(layout, readers)];
    this.target = target;
    this.taken.clear();
    for (const vpid of hosts) this.taken.set(vpid, 0);
    this.send = target.openStdin(hosts);
    for (const bytes of this.replay ?? []) this.send(bytes);
    this.requestMore();
  }

  /** True once, when several ranks read and none has been sent anything for a while, though there is more. */
  hasJustStalled(): boolean {
    if (this.stalledChecks > CHECKS_BEFORE_NOTICE) return false;
    this.stalledChecks =
      this.readers === 'all' && this.received >= this.requested ? this.stalledChecks + 1 : 0;
    return this.stalledChecks > CHECKS_BEFORE_NOTICE;
  }

  input(bytes: Uint8Array | null): void {
    this.received += bytes?.length ?? 0;
    // Between attempts the replay is kept even past its limit: the restart needs it, and at most a window more can come.
    const isRead = this.target?.isRunning === true;
    if (isRead && this.received > REPLAY_LIMIT) this.replay = undefined;
    this.replay?.push(bytes);
    if (isRead) this.send?.(bytes);
  }

  took({ vpid, total }: Of<'stdin_taken'>): void {
    this.taken.set(vpid, total);
    this.requestMore();
  }

  /** A lost host must not hold up the other readers. */
  forget(vpid: Vpid): void {
    if (this.taken.delete(vpid)) this.requestMore();
  }

  private requestMore(): void {
    let slowest = Infinity;
    for (const total of this.taken.values()) slowest = Math.min(slowest, total);
    const room = slowest + WINDOW - this.requested;
    if (room === Infinity || room < LEAST_REQUEST) return;
    this.requested += room;
    if (this.stalledChecks <= CHECKS_BEFORE_NOTICE) this.stalledChecks = 0;
    this.want(room);
  }
}
