// Finds the ranks that differ most from the rest of their job.

import { spreadOf } from '../../core/figures.ts';
import { groupBy } from '../../core/keyed.ts';
import type { ProcState, RankStatus } from '../../core/proc-status.ts';

const MIB = 1024 * 1024;
/** Ranks go between running and sleeping all the time, so only these states count. */
const NOTABLE_STATES: readonly ProcState[] = [
  'stopped',
  'traced',
  'blocked',
  'unreachable',
  'lost',
  'exited',
  'starting',
];

export interface Outlier {
  readonly rank: RankStatus;
  readonly why: string;
}

/** From the most to the least striking of each kind, with the kinds in turn, so that no kind crowds out another. */
export function findOutliers(ranks: readonly RankStatus[]): Outlier[] {
  const usualOf = (figure: 'cpuPercent' | 'rssBytes' | 'silentSeconds'): number =>
    spreadOf(ranks, (rank) => rank[figure])?.median ?? 0;
  const [cpu, memory, silence] = [usualOf('cpuPercent'), usualOf('rssBytes'), usualOf('silentSeconds')];
  const byState = groupBy(ranks, ({ state }) => state);
  const isRare = (state: ProcState): boolean =>
    NOTABLE_STATES.includes(state) && (byState.get(state)?.length ?? 0) <= ranks.length / 2;
  /** A rank stands out where its score is above 1. */
  const kinds: [why: string, score: (rank: RankStatus) => number][] = [
    ['state', ({ state }) => (isRare(state) ? 2 + NOTABLE_STATES.length - NOTABLE_STATES.indexOf(state) : 0)],
    ['large', ({ rssBytes = 0 }) => (rssBytes - memory) / Math.max(memory / 2, 50 * MIB)],
    ['idle', ({ cpuPercent = cpu }) => (cpu - cpuPercent) / Math.max(cpu / 2, 25)],
    ['busy', ({ cpuPercent = 0 }) => (cpuPercent - cpu) / Math.max(cpu / 2, 25)],
    ['silent', ({ silentSeconds = 0 }) => (silentSeconds - silence) / Math.max(2 * silence, 30)],
  ];
  const found = kinds.flatMap(([why, score]) =>
    ranks
      .filter((rank) => score(rank) > 1)
      .sort((a, b) => score(b) - score(a))
      .map((rank, place) => ({ rank, place, why: why === 'state' ? rank.state : why })),
  );
  const inTurn = found.sort((a, b) => a.place - b.place);
  return [...groupBy(inTurn, ({ rank }) => rank)].map(([rank, reasons]) => ({
    rank,
    why: reasons.map(({ why }) => why).join(', '),
  }));
}
