import { constants } from 'node:os';
import { SHELL_SIGNAL_BASE, type Failure } from '../core/failure.ts';

/** As Open MPI's: ETIMEDOUT. */
const TIMED_OUT = 110;
/** As ssh's, and Open MPI's for a host that it cannot reach. */
const UNREACHABLE = 255;
/** sysexits.h's EX_SOFTWARE. */
export const INTERNAL_ERROR = 70;

export function exitStatusOf(failure: Failure): number {
  switch (failure.kind) {
    case 'exit':
      return failure.code;
    case 'signal':
      return SHELL_SIGNAL_BASE + failure.signal;
    // Only eight bits survive, and 256 must not read as success.
    case 'abort':
      return failure.code === 0 ? 0 : failure.code & 255 || 1;
    case 'start':
      return failure.status;
    case 'interrupted':
      return SHELL_SIGNAL_BASE + constants.signals[failure.signal];
    case 'reader-gone':
      return SHELL_SIGNAL_BASE + constants.signals.SIGPIPE;
    case 'timeout':
    case 'stalled':
      return TIMED_OUT;
    case 'no-room':
      return exitStatusOf(failure.cause);
    case 'launch':
    case 'lost':
      return UNREACHABLE;
    case 'internal':
      return INTERNAL_ERROR;
    case 'cut-short':
    case 'partner-failed':
    case 'disconnected':
    case 'unfinalized':
    case 'exited-without-sync':
    case 'mixed-libraries':
    case 'protocol':
    case 'host':
    case 'refused':
    case 'io':
      return 1;
  }
}
