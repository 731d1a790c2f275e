import { defined } from '../core/assert.ts';
import type { Command, World } from '../core/world.ts';
import type { Placement } from '../rmaps/index.ts';
import type { JobProcs } from './job-procs.ts';

/** Open MPI 5 takes the number after the `@` as its local job id. */
export const worldName = (secret: string, index: number): string => `orte-${secret}@${index + 1}`;

export function nextWorld(
  procs: JobProcs,
  secret: string,
  commands: readonly Command[],
  placement: Placement,
): World {
  const { size, layout, bindings, oversubscribed, appSizes } = placement;
  const { universeSize, isUniverseOpen } = procs.worlds[0] ?? placement;
  const index = procs.worlds.length;
  const apps = commands.map((command, app) => ({ ...command, size: defined(appSizes[app]) }));
  return {
    index,
    name: worldName(secret, index),
    firstProc: procs.count,
    size,
    universeSize,
    isUniverseOpen,
    apps,
    layout,
    bindings,
    oversubscribed,
  };
}
