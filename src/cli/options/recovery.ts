// The options for what a job does about failures: restarts, the stall watchdog and ULFM.

import { defined } from '../../core/assert.ts';
import { readable } from '../../core/byte-text.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import { integer, parseValue, seconds } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import type { JobRequest } from '../../hnp/request.ts';
import type { PlacementRequest } from '../../rmaps/request.ts';
import type { ProgramLibrary } from '../program-library.ts';
import type { Context } from './context.ts';
import { valueOf, type Given } from './scan.ts';

type Recovery = Pick<JobRequest, 'maxRestarts' | 'minRanks' | 'stallSeconds' | 'survivesLosses'>;

export function asksForUlfm(options: readonly Given[]): boolean {
  const kind = valueOf(options, 'with-ft')?.toLowerCase() ?? 'no';
  if (!/^(ulfm|mpi|yes|true|no|false)$/.test(kind))
    throw new UserError(`--with-ft takes ulfm or no, not "${readable(kind)}"`);
  return kind !== 'no' && kind !== 'false';
}

function minRanksOf(
  options: readonly Given[],
  { apps, policy }: PlacementRequest,
  maxRestarts: number,
): number | undefined {
  const given = valueOf(options, 'min-np');
  if (given === undefined) return undefined;
  if (maxRestarts === 0)
    throw new UserError('--min-np is the least size of a restart, so it needs --max-restarts');
  if (apps.length > 1) throw new UserError('--min-np cannot tell which part of the command to make smaller');
  if (policy.pins)
    throw new UserError(`--min-np cannot drop ranks that ${policy.pins.origin} places one by one`);
  return parseValue(integer(1, '', 1, defined(apps[0]).size || MAX_RANKS), '--min-np', readable(given));
}

export function buildRecovery(
  { options }: Context,
  placement: PlacementRequest,
  library: ProgramLibrary,
): Recovery {
  const maxRestarts = parseValue(
    integer(0, ''),
    '--max-restarts',
    readable(valueOf(options, 'max-restarts') ?? '0'),
  );
  const stall = parseValue(
    seconds(0, ''),
    '--stall-timeout',
    readable(valueOf(options, 'stall-timeout') ?? '0'),
  );
  const survivesLosses = asksForUlfm(options);
  if (survivesLosses && library.dialect && library.dialect !== 'openmpi')
    throw new UserError(
      'MPICH has no usable ULFM, nor have the libraries that are built on it, and the program is linked to one\n' +
        'use --max-restarts, or build the program with Open MPI 5',
    );
  return {
    maxRestarts,
    minRanks: minRanksOf(options, placement, maxRestarts),
    stallSeconds: stall || undefined,
    survivesLosses,
  };
}
