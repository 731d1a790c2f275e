// The library for TypeScript ranks. docs/ranks.md is its manual.

import { RankRuntime } from './runtime.ts';
import { World } from './world.ts';

export type { TypedArray } from './bytes.ts';
export type { Reduction } from './collectives/reductions.ts';
export { ANY_SOURCE, ANY_TAG, type Status } from './messages/requests.ts';
export type { World } from './world.ts';

/** A process is one rank, even if it loads both the ES module and the CommonJS build. */
const WORLD: unique symbol = Symbol.for('orte-ts.world');

// mpirun relays SIGUSR1 to its ranks, and with no handler Node would open its debugger to every user of the host.
process.on('SIGUSR1', () => {});

async function join(): Promise<World> {
  const runtime = new RankRuntime(process.env);
  return new World(runtime, await runtime.connect());
}

/** Joins the job, once every rank has called it. Without a launcher, the world is this process alone. */
export function init(): Promise<World> {
  const shared = globalThis as { [WORLD]?: Promise<World> };
  return (shared[WORLD] ??= join());
}
