// Decides when a queued job may start, and where. Besides free slots, it may have to wait for lost hosts to come
// back and, before a restart, for the last attempt's lost hosts to be fenced and for the back-off to pass.

import { defined } from '../core/assert.ts';
import type { Failure } from '../core/failure.ts';
import type { Vpid } from '../core/ids.ts';
import type { Cancel } from '../core/io.ts';
import { vpidsOf } from '../core/layout.ts';
import { clip, firstFew, plural } from '../core/phrases.ts';
import { isUserError } from '../core/user-error.ts';
import type { Placement } from '../rmaps/index.ts';
import { Remapper } from '../rmaps/remap.ts';
import type { JobContext } from './job-context.ts';
import { mapRequest, type Mapping } from './mapping.ts';
import { describeCause } from './report.ts';

export interface Wait {
  readonly kind: 'slots' | 'lost hosts' | 'fences' | 'back-off';
  /** Completes "waiting for ...". */
  readonly text: string;
}

const FREE_SLOTS: Wait = { kind: 'slots', text: 'free slots' };
const BACK_OFF: Wait = { kind: 'back-off', text: 'the back-off to pass' };

export interface RestartTerms {
  readonly cause: Failure;
  /** The hosts of the last attempt that were lost. */
  readonly lost: readonly Vpid[];
  readonly setAside: ReadonlySet<string>;
  readonly backOffMs: number;
}

export class Admission {
  wait = FREE_SLOTS;
  private restart?: RestartTerms;
  private remapper?: Remapper;
  private lastPlacement?: Placement;
  private queuedAt: number;
  /** The version of the membership on which the job was last found to fit. */
  private fitsVersion?: number;
  private cancelTimer?: Cancel;

  constructor(private readonly job: JobContext) {
    this.queuedAt = job.clock.now();
  }

  get waitsForSlots(): boolean {
    return this.wait.kind === 'slots';
  }

  get isRestart(): boolean {
    return this.restart !== undefined;
  }

  queueRestart(terms: RestartTerms): void {
    this.restart = terms;
    this.remapper ??= new Remapper(defined(this.lastPlacement));
    this.queuedAt = this.job.clock.now();
    this.fitsVersion = undefined;
  }

  /** Undefined while it must wait. A job that is `behind` another is still refused now if it can never fit. */
  tryMapping(behind: boolean): Mapping | Failure | undefined {
    const { version } = this.job.hnp.daemons;
    if (behind && this.waitsForSlots && this.fitsVersion === version) return undefined;
    this.close();
    this.wait = FREE_SLOTS;
    this.fitsVersion = version;
    const result = this.restart ? this.mapAgain(this.restart) : this.mapFirst();
    if (!result || 'kind' in result) return result;
    if (behind) return undefined;
    if (this.restart) this.announce(this.restart, result.placement);
    this.lastPlacement = result.placement;
    return result;
  }

  close(): void {
    this.cancelTimer?.();
  }

  private mapFirst(): Mapping | Failure | undefined {
    const { request, hnp, trace } = this.job;
    try {
      return mapRequest(request, hnp.machines(request), trace);
    } catch (error) {
      if (!isUserError(error)) throw error;
      if (this.waitForHosts()) return undefined;
      return { kind: 'refused', reason: [error.message, ...this.describeLosses()].join('\n') };
    }
  }

  private mapAgain({ cause, setAside, ...terms }: RestartTerms): Mapping | Failure | undefined {
    const { hnp, request } = this.job;
    const remapper = defined(this.remapper);
    const full = remapper.first.size;
    const machines = hnp.machines(request);
    const largest = (fewest: number, mayCrowd: boolean): number | undefined =>
      remapper.largestSize(request.placement, machines, fewest, mayCrowd);
    const uncrowded = largest(request.minRanks ?? full, false);
    if (uncrowded !== full && this.waitForHosts()) return undefined;
    const size = uncrowded ?? (request.placement.policy.oversubscribe ? largest(full, true) : undefined);
    if (size === undefined) return { kind: 'no-room', cause, reason: this.describeShortage(full) };
    if (this.waitForFences(terms.lost) || this.waitUntil(this.queuedAt + terms.backOffMs, BACK_OFF))
      return undefined;
    const earlier = { ...defined(this.lastPlacement), nameOf: (vpid: Vpid) => hnp.daemons.get(vpid).name };
    const mayCrowd = uncrowded === undefined;
    const placement = remapper.place(request.placement, machines, earlier, { size, mayCrowd, setAside });
    if (placement && typeof request.stdin === 'number' && request.stdin >= size)
      return {
        kind: 'no-room',
        cause,
        reason: `rank ${request.stdin} reads stdin, and only ${size} ranks fit`,
      };
    return placement && { placement, machines };
  }

  /** Returns whether the job must wait, as do `waitForHosts` and `waitForFences`. */
  private waitUntil(time: number, wait: Wait): boolean {
    const { clock, hnp } = this.job;
    if (clock.now() >= time) return false;
    this.wait = wait;
    if (time < Infinity) this.cancelTimer = clock.after(time - clock.now(), () => hnp.schedule());
    return true;
  }

  private waitForHosts(): boolean {
    const { hnp, request } = this.job;
    const { daemons, lostHosts, hostChanges } = hnp;
    // A daemon that was sent a signal is launched again once it has gone.
    const signalled = daemons.records.filter(
      (record) => record.state === 'draining' && !hostChanges.leaving.has(record),
    );
    const away = [...lostHosts.absences.keys(), ...signalled.map(({ vpid }) => vpid)];
    if (away.length === 0) return false;
    const isExpected = lostHosts.isExpectingHosts || signalled.length > 0;
    const limit = isExpected ? Infinity : this.queuedAt + request.params.plm_wait_for_hosts * 1000;
    return this.waitUntil(limit, { kind: 'lost hosts', text: `${this.nameHosts(away)} to come back` });
  }

  private waitForFences(lost: readonly Vpid[]): boolean {
    const { hnp, clock } = this.job;
    const open = lost.filter((vpid) => hnp.lostHosts.fenceMsOf(vpid) > 0);
    const longest = open.reduce((most, vpid) => Math.max(most, hnp.lostHosts.fenceMsOf(vpid)), 0);
    const text = `the ranks on ${this.nameHosts(open)} to be dead for sure, which takes up to ${Math.ceil(longest / 1000)} s`;
    return open.length > 0 && this.waitUntil(clock.now() + longest, { kind: 'fences', text });
  }

  private nameHosts(vpids: readonly Vpid[]): string {
    return clip(this.job.hnp.daemons.nameHosts(vpids));
  }

  private describeLosses(): string[] {
    const { daemons, lostHosts } = this.job.hnp;
    const losses = new Set([...lostHosts.absences.values()].flatMap(({ loss }) => loss ?? []));
    return firstFew(
      [...losses].map((loss) => `earlier, we ${describeCause(loss, daemons)[0]}`),
      3,
    );
  }

  private describeShortage(size: number): string {
    const { hnp, request } = this.job;
    const away = [...hnp.lostHosts.absences.keys()];
    const hosts =
      away.length > 0 ? `without ${this.nameHosts(away)}, the other hosts` : 'the hosts that are left';
    return [
      `${hosts} have no room for ${plural(request.minRanks ?? size, 'rank')}`,
      'list a spare host, allow fewer ranks with --min-np, or wait with --wait-for-hosts',
    ].join('\n');
  }

  /** One line, unless the job runs just where it did. */
  private announce({ lost, setAside }: RestartTerms, { layout, size }: Placement): void {
    const { daemons } = this.job.hnp;
    const now = new Set(vpidsOf(layout).map((vpid) => daemons.get(vpid).name));
    const earlier = defined(this.lastPlacement);
    const left = vpidsOf(earlier.layout).filter((vpid) => !now.has(daemons.get(vpid).name));
    const shunned = left.filter((vpid) => !lost.includes(vpid) && setAside.has(daemons.get(vpid).name));
    const hosts = this.nameHosts(vpidsOf(layout));
    if (lost.length === 0 && size === earlier.size && hosts === this.nameHosts(vpidsOf(earlier.layout)))
      return;
    const full = defined(this.remapper).first.size;
    const parts = [
      lost.length > 0 && `lost ${this.nameHosts(lost)}`,
      shunned.length > 0 && `set ${this.nameHosts(shunned)} aside`,
      `the job now runs on ${hosts}, with ${size < full ? `${size} of its ` : ''}${plural(full, 'rank')}`,
    ];
    this.job.emit({ type: 'print', stream: 'stderr', text: `mpirun: ${parts.filter(Boolean).join('; ')}\n` });
  }
}
