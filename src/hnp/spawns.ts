// MPI_Comm_spawn: a new world on the job's free slots. If it cannot start, its caller gets the error.

import { posix } from 'node:path';
import { defined } from '../core/assert.ts';
import type { ProcId } from '../core/ids.ts';
import { vpidsOf } from '../core/layout.ts';
import type { HnpReply, HnpRequest, SpawnApp } from '../core/pmi-runtime.ts';
import { isUserError } from '../core/user-error.ts';
import { appIndexOf, worldOf, type Command } from '../core/world.ts';
import { placeSpawn } from '../rmaps/already-launched.ts';
import type { Placement } from '../rmaps/index.ts';
import type { Of } from '../wire/messages.ts';
import type { Attempt } from './attempt.ts';
import { describeCause } from './report.ts';

type SpawnRequest = Extract<HnpRequest, { kind: 'spawn' }>;
type Answer = (reply: HnpReply) => void;

/** Children that the caller has just disconnected from may not have exited yet. */
const RETRY_MS = 50;
const RETRIES = 40;

export class Spawns {
  private readonly starting = new Map<number, { hostsLeft: number; readonly answer: Answer }>();

  constructor(private readonly attempt: Attempt) {}

  spawn(parent: ProcId, request: SpawnRequest, answer: Answer, retries = RETRIES): void {
    const { attempt } = this;
    const { hnp, request: jobRequest, clock } = attempt.job;
    if (!attempt.isRunning) return answer({ kind: 'refused', reason: 'the job is ending' });
    const commands = request.apps.map((app) => this.inherit(parent, app));
    const apps = request.apps.map((app) => ({ ...app, cwd: this.commandOf(parent).cwd }));
    let placement: Placement;
    try {
      placement = placeSpawn(jobRequest.placement, apps, hnp.machines());
    } catch (error) {
      if (!isUserError(error)) throw error;
      if (retries === 0 || attempt.procs.worlds.length === 1) return this.refuse(answer, error.message);
      clock.after(RETRY_MS, () => this.spawn(parent, request, answer, retries - 1));
      return;
    }
    const world = {
      ...attempt.nextWorld(commands, placement),
      spawn: { parent, preput: request.preput },
    };
    this.starting.set(world.index, { hostsLeft: vpidsOf(world.layout).length, answer });
    attempt.addWorld(world);
  }

  started({ world, failure }: Of<'world_started'>): void {
    const spawn = this.starting.get(world);
    if (!spawn) return;
    spawn.hostsLeft--;
    if (!failure && spawn.hostsLeft > 0) return;
    this.starting.delete(world);
    if (!failure) return spawn.answer({ kind: 'spawned', world });
    this.attempt.xcast({ type: 'cancel_world', job: this.attempt.id, world });
    this.refuse(
      spawn.answer,
      defined(describeCause(failure, this.attempt.job.hnp.daemons, this.attempt.procs)[0]),
    );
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
