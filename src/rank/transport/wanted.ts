// Reads the `btl` parameter.

import { UserError } from '../../core/user-error.ts';
import { namesIn } from './name-list.ts';

/** In order of preference. A rank always reaches itself. */
export const BETWEEN_RANKS = ['sm', 'openib', 'tcp'] as const;
export type PeerTransport = (typeof BETWEEN_RANKS)[number];

/** `required` was named, so its absence is an error; `allowed` is used where it is present. */
export type Wanted = Record<PeerTransport, 'required' | 'allowed' | 'excluded'>;

export function wantedTransports(btl: string): Wanted {
  const excluding = btl.startsWith('^');
  if (btl.includes('^', 1))
    throw new UserError(`btl=${btl}: a ^ goes at the start, and excludes the whole list`);
  const names = namesIn(btl.replace('^', '')).map((name) => (name === 'vader' ? 'sm' : name));
  // Job scripts exclude transports that only Open MPI has; asking for one is another matter.
  const unknown = excluding ? undefined : names.find((name) => ![...BETWEEN_RANKS, 'self'].includes(name));
  if (unknown)
    throw new UserError(`btl=${btl}: TypeScript ranks have no "${unknown}", only openib, sm, tcp and self`);
  const stateOf = (name: PeerTransport): Wanted[PeerTransport] => {
    if (names.includes(name)) return excluding ? 'excluded' : 'required';
    return excluding || names.length === 0 ? 'allowed' : 'excluded';
  };
  return { sm: stateOf('sm'), openib: stateOf('openib'), tcp: stateOf('tcp') };
}
