// MPI_Comm_spawn: a new world on the job's free slots, or on hosts that it adds. If it cannot start, its caller gets the error.

import { posix } from 'node:path';
import { defined } from '../core/assert.ts';
import type { Failure, HostLoss } from '../core/failure.ts';
import type { ProcId, Vpid } from '../core/ids.ts';
import { vpidsOf } from '../core/layout.ts';
import type { Answer, HnpRequest, SpawnApp } from '../core/pmi-runtime.ts';
import { span, union } from '../core/ranges.ts';
import { isUserError } from '../core/user-error.ts';
import { appIndexOf, worldOf, type Command } from '../core/world.ts';
import { addedHostsOf, withHosts } from '../rmaps/added-hosts.ts';
import { placeSpawn } from '../rmaps/already-launched.ts';
import type { HostEntry, Placement } from '../rmaps/request.ts';
import type { Attempt } from './attempt.ts';
import { describeCause } from './report.ts';

type SpawnRequest = Extract<HnpRequest, { kind: 'spawn' }>;

/** A spawn that does not fit is tried again, since children that the caller has disconnected from may still be exiting. */
const RETRY_MS = 50;
const RETRIES = 40;

export class Spawns {
  private readonly starting = new Map<number, { hostsLeft: number; readonly answer: Answer }>();

  constructor(private readonly attempt: Attempt) {}

  spawn(parent: ProcId, request: SpawnRequest, answer: Answer): void {
    const { job } = this.attempt;
    let added: HostEntry[][];
    try {
      added = request.apps.map((app) => addedHostsOf(app, this.commandOf(parent).cwd));
    } catch (error) {
      if (!isUserError(error)) throw error;
      return this.refuse(answer, error.message);
    }
    if (added.flat().length === 0 || !this.attempt.isRunning) return this.place(parent, request, answer);
    // Children go to the hosts that were added for them, unless they name their own.
    const apps = request.apps.map((app, index) => {
      const names = defined(added[index]).map(({ address }) => `${address.name}:*`);
      return app.hosts || app.hostfile || names.length === 0
        ? app
        : { ...app, hosts: [...new Set(names)].join() };
    });
    job.hnp.addHosts(added.flat(), (entries, failure) =>
      job.clock.run(() => {
        if (!this.attempt.isRunning) return;
        job.request = { ...job.request, placement: withHosts(job.request.placement, entries) };
        if (failure) this.refuse(answer, defined(describeCause(failure, job.hnp.daemons)[0]));
        else this.place(parent, { ...request, apps }, answer);
      }),
    );
  }

  /** Under ULFM the job goes on, but a world that was to start on one of these hosts cannot. */
  hostsLost(failure: HostLoss, subtree: readonly Vpid[]): void {
    for (const world of this.starting.keys())
      if (vpidsOf(defined(this.attempt.procs.worlds[world]).layout).some((vpid) => subtree.includes(vpid)))
        this.started({ world, failure });
  }

  started({ world, failure }: { world: number; failure?: Failure }): void {
    const spawn = this.starting.get(world);
    if (!spawn) return;
    spawn.hostsLeft--;
    if (!failure && spawn.hostsLeft > 0) return;
    this.starting.delete(world);
    if (!failure) return spawn.answer({ kind: 'spawned', world });
    const { procs } = this.attempt;
    const { firstProc, size } = defined(procs.worlds[world]);
    procs.cancelled = union(procs.cancelled, span(firstProc, size));
    this.attempt.xcast({ type: 'cancel_world', job: this.attempt.id, world });
    this.refuse(
      spawn.answer,
      defined(describeCause(failure, this.attempt.job.hnp.daemons, this.attempt.procs)[0]),
    );
  }

  private place(parent: ProcId, request: SpawnRequest, answer: Answer, retries = RETRIES): void {
    const { attempt } = this;
    const { hnp, request: jobRequest, clock } = attempt.job;
    if (!attempt.isRunning) return answer({ kind: 'refused', reason: 'the job is ending' });
    const commands = request.apps.map((app) => this.inherit(parent, app));
    const apps = request.apps.map((app) => ({ ...app, cwd: this.commandOf(parent).cwd }));
    let placement: Placement;
    try {
      placement = placeSpawn(jobRequest.placement, apps, hnp.machines(jobRequest));
    } catch (error) {
      if (!isUserError(error)) throw error;
      if (retries === 0 || attempt.procs.worlds.length === 1) return this.refuse(answer, error.message);
      clock.after(RETRY_MS, () => this.place(parent, request, answer, retries - 1));
      return;
    }
    const world = {
      ...attempt.nextWorld(commands, placement),
      spawn: { parent, preput: request.preput },
    };
    this.starting.set(world.index, { hostsLeft: vpidsOf(world.layout).length, answer });
    attempt.addWorld(world);
  }

  /** MPI libraries pass on only an error code, so the reason is told here. */
  private refuse(answer: Answer, reason: string): void {
    this.attempt.job.emit({ type: 'notice', text: `a spawn failed: ${reason}` });
    answer({ kind: 'refused', reason });
  }

  private commandOf(proc: ProcId): Command {
    const world = worldOf(this.attempt.procs.worlds, proc);
    return defined(world.apps[appIndexOf(world, proc - world.firstProc)]);
  }

  private inherit(parent: ProcId, app: SpawnApp): Command {
    const { cwd, cwdRule, env, searchPath, prefix } = this.commandOf(parent);
    // A library may pass on the parent's own directory, and that of preloaded files differs from host to host.
    const ruleForNamed = cwdRule === 'preloaded' ? 'inherited' : 'given';
    return {
      argv: app.argv,
      cwd: posix.resolve(cwd, app.cwd),
      cwdRule: app.cwd ? ruleForNamed : cwdRule,
      env: [...env, ...app.env],
      searchPath: [...app.searchPath, ...searchPath],
      prefix: app.prefix ?? prefix,
    };
  }
}
