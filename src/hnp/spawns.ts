// MPI_Comm_spawn: a new world on the job's free slots. If it cannot start, its caller gets the error.

import { posix } from 'node:path';
import type { ProcId } from '../core/ids.ts';
import { vpidsOf } from '../core/layout.ts';
import type { HnpReply, HnpRequest, SpawnApp } from '../core/pmi-runtime.ts';
import { isUserError } from '../core/user-error.ts';
import { appIndexOf, worldOf, type Command } from '../core/world.ts';
import type { Placement } from '../rmaps/index.ts';
import type { Of } from '../wire/messages.ts';
import type { Job } from './job.ts';
import { describeCause } from './report.ts';
import { nextWorld } from './worlds.ts';

type SpawnRequest = Extract<HnpRequest, { kind: 'spawn' }>;
type Answer = (reply: HnpReply) => void;

/** Children that the caller has just disconnected from may not have exited yet. */
const [RETRY_MS, RETRIES] = [50, 40];

export class Spawns {
  private readonly starting = new Map<number, { hostsLeft: number; readonly answer: Answer }>();

  constructor(
    private readonly job: Job,
    private readonly secret: string,
    private readonly place: (apps: SpawnApp[]) => Placement,
    private readonly notice: (text: string) => void,
  ) {}

  spawn(parent: ProcId, request: SpawnRequest, answer: Answer, retries = RETRIES): void {
    const { job } = this;
    if (job.state !== 'running') return answer({ kind: 'refused', reason: 'the job is ending' });
    let placement: Placement;
    try {
      placement = this.place(request.apps);
    } catch (error) {
      if (!isUserError(error)) throw error;
      if (retries === 0 || job.procs.worlds.length === 1) return this.refuse(answer, error.message);
      return void job.context.clock.after(RETRY_MS, () => this.spawn(parent, request, answer, retries - 1));
    }
    const commands = request.apps.map((app) => this.inherit(parent, app));
    const world = {
      ...nextWorld(job.procs, this.secret, commands, placement),
      spawn: { parent, preput: request.preput },
    };
    this.starting.set(world.index, { hostsLeft: vpidsOf(world.layout).length, answer });
    job.addWorld(world);
  }

  started({ world, failure }: Of<'world_started'>): void {
    const spawn = this.starting.get(world);
    if (!spawn || (!failure && --spawn.hostsLeft > 0)) return;
    this.starting.delete(world);
    if (!failure) return spawn.answer({ kind: 'spawned', world });
    this.job.xcast({ type: 'cancel_world', job: this.job.context.id, world });
    this.refuse(spawn.answer, describeCause(failure, this.job.context.daemons, this.job.procs)[0]!);
  }

  /** MPI libraries pass on only an error code, so the reason is told here. */
  private refuse(answer: Answer, reason: string): void {
    this.notice(`a spawn failed: ${reason}`);
    answer({ kind: 'refused', reason });
  }

  private inherit(parent: ProcId, app: SpawnApp): Command {
    const world = worldOf(this.job.procs.worlds, parent);
    const { cwd, env, searchPath } = world.apps[appIndexOf(world, parent - world.firstProc)]!;
    return {
      argv: app.argv,
      cwd: posix.resolve(cwd, app.cwd),
      env: [...env, ...app.env],
      searchPath: [...app.searchPath, ...searchPath],
    };
  }
}
