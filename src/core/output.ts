import type { Rank } from './ids.ts';
import type { Ranges } from './ranges.ts';

export type StreamName = 'stdout' | 'stderr';

export interface OutputSource {
  /** The world's index. */
  readonly world: number;
  readonly worldSize: number;
  readonly rank: Rank;
  readonly host: string;
}

/** How mpirun presents what the ranks write. */
export interface OutputOptions {
  readonly tag: 'none' | 'ompi' | 'hydra';
  readonly timestamp: boolean;
  readonly json: boolean;
  readonly mergeStderr: boolean;
  /** Show only these ranks of the first world. */
  readonly ranks?: Ranges;
  readonly files?: { readonly directory: string; readonly jobId: boolean; readonly copy: boolean };
}
