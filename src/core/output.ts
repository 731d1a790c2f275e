import type { Rank } from './ids.ts';

export type StreamName = 'stdout' | 'stderr';

export interface OutputSource {
  /** The world's index. */
  readonly world: number;
  readonly worldSize: number;
  readonly rank: Rank;
  readonly host: string;
}
