// How a rank words a transport's failure, and how long it keeps it to itself. The launcher reports the first
// cause that it hears, so a rank that may only be seeing the effect of another's death lets that news go first.

import type { Failure } from './transport/transport.ts';

const HEAD_START_MS: Record<Failure['blame'], number> = { local: 0, link: 1000, consequence: 5000 };

/** In finalize a peer may rightly be gone already, and our own release be on its way. */
export function delayFor(failure: Failure, finalizeTimeoutMs: number | undefined): number {
  if (failure.blame === 'local') return 0;
  if (finalizeTimeoutMs === undefined) return HEAD_START_MS[failure.blame];
  return finalizeTimeoutMs + (failure.blame === 'consequence' ? HEAD_START_MS.consequence : 0);
}

export function describeFailure(
  { what, peer, details }: Failure,
  us: { rank: number; host: string },
): string {
  const them = peer ? ` rank ${peer.rank} on ${peer.host}` : '';
  return [`rank ${us.rank} on ${us.host} ${what}${them}`, ...details].join('\n');
}
