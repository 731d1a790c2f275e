// What a daemon finds out about its processes for someone who looks: their state, their MPI library and their usage.

import type { ProcId } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { Detail, ProcState, ProcStatus, ProcUsage, Sample } from '../core/proc-status.ts';
import { appIndexOf, worldOf } from '../core/world.ts';
import type { Shepherd } from '../odls/host-services.ts';
import type { LocalProc, LocalProcs } from '../odls/local-procs.ts';
import type { JobDependencies } from './job-dependencies.ts';

/** Reading a process's mappings would slow the launch, and a world that hangs is still there after this long. */
const LIBRARY_DELAY_MS = 1000;

function stateOf({ phase, isHeld }: LocalProc, sample?: Sample): ProcState {
  if (phase === 'starting' || phase === 'ended') return phase === 'ended' ? 'exited' : phase;
  const state = sample?.state ?? 'running';
  return isHeld && state !== 'stopped' && state !== 'traced' ? 'held' : state;
}

export class ProcReports {
  private readonly librariesAskedFor = new Set<string>();

  constructor(
    private readonly deps: JobDependencies,
    private readonly settings: JobSettings,
    private readonly procs: LocalProcs,
    private readonly shepherd: Shepherd,
  ) {}

  status(detail: Detail, done: (statuses: ProcStatus[]) => void): void {
    this.shepherd.sample(detail, (samples) => {
      const now = this.deps.clock.now();
      const statuses = this.procs.byNodeRank.map((local, nodeRank): ProcStatus => {
        const { proc, pid, phase, note, heardAt } = local;
        const sample = samples.get(nodeRank);
        const silentSeconds =
          heardAt === undefined || phase === 'ended' ? undefined : Math.round((now - heardAt) / 100) / 10;
        return { proc, pid, phase, note, ...sample, state: stateOf(local, sample), silentSeconds };
      });
      done(statuses);
    });
  }

  used(): [ProcId, ProcUsage][] | undefined {
    if (!this.settings.measures) return undefined;
    return this.procs.byNodeRank.flatMap(({ proc }, nodeRank): [ProcId, ProcUsage][] => {
      const usage = this.shepherd.usedBy(nodeRank);
      return usage ? [[proc, usage]] : [];
    });
  }

  /** Tells the HNP the library of the first rank of each kind. An MPMD world may crash of a mixture at once. */
  initialized(local: LocalProc): void {
    const { worlds, clock, router, job } = this.deps;
    const { proc, runs: run, usesPmix = false } = local;
    const world = worldOf(worlds, proc);
    const kind = `${world.index} ${appIndexOf(world, proc - world.firstProc)} ${run} ${usesPmix}`;
    if (this.librariesAskedFor.has(kind)) return;
    this.librariesAskedFor.add(kind);
    const report = (): void => {
      const isStillIn = local.phase === 'initialized' && local.runs === run;
      if (!isStillIn) return;
      const path = this.shepherd.libraryOf(this.procs.nodeRankOf(proc));
      router.report({ type: 'library_seen', job, proc, run, library: { usesPmix, path } });
    };
    if (world.apps.length > 1) report();
    else clock.after(LIBRARY_DELAY_MS, report);
  }
}
