// Which MPI library each world runs. Ranks of two libraries would wait for each other for ever, or crash.

import type { ProcFailure } from '../core/failure.ts';
import { obtain } from '../core/keyed.ts';
import { areDifferent, nameLibrary, type SeenLibrary } from '../core/mpi-library.ts';
import { nameGroup } from '../core/phrases.ts';
import { span } from '../core/ranges.ts';
import { worldOf } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { JobProcs } from './job-procs.ts';

export class LibrarySurvey {
  /** By world, and then by run, since a wrapper may run one program after another. */
  private readonly first = new Map<number, Map<number, Of<'library_seen'>>>();

  /** Gives a failure if the world is mixed. */
  add(seen: Of<'library_seen'>, procs: JobProcs): ProcFailure | undefined {
    const runs = obtain(
      this.first,
      worldOf(procs.worlds, seen.proc).index,
      () => new Map<number, Of<'library_seen'>>(),
    );
    const first = obtain(runs, seen.run, () => seen);
    if (!areDifferent(first.library, seen.library)) {
      if (seen.library.path) runs.set(seen.run, first.library.path ? first : seen);
      return undefined;
    }
    const [lower, higher] = first.proc < seen.proc ? [first, seen] : [seen, first];
    return {
      kind: 'mixed-libraries',
      proc: higher.proc,
      library: nameLibrary(higher.library),
      other: nameGroup(procs.describe(span(lower.proc, 1))),
      otherLibrary: nameLibrary(lower.library),
    };
  }

  /** Undefined once the world has gone on to a second program. */
  ofFirstRun(world: number): SeenLibrary | undefined {
    const runs = this.first.get(world);
    return runs?.size === 1 ? runs.get(1)?.library : undefined;
  }
}
