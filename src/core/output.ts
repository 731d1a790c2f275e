import type { Rank } from './ids.ts';

export const STREAMS = ['stdout', 'stderr'] as const;
export type StreamName = (typeof STREAMS)[number];

export const NEWLINE = 10;

export interface OutputSource {
  /** The world's index. */
  readonly world: number;
  readonly worldSize: number;
  readonly rank: Rank;
  readonly host: string;
}
