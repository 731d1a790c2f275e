// Why one try at a host failed, and whether another could do better.

import type { LaunchError } from '../core/io.ts';

export type FailureKind =
  /** The connection fell before authentication, as a busy sshd makes it do. */
  | 'dropped'
  /** The host does not resolve or answer, which is how one that is still starting looks. */
  | 'not-up'
  /** The next try goes another way: without an unchecked Node.js, a call to mpirun or the scheduler's launcher. */
  | 'wrong-guess'
  | 'final';

export class LaunchFailure extends Error implements LaunchError {
  constructor(
    readonly kind: FailureKind,
    readonly reason: string,
    readonly advice?: string,
  ) {
    super(reason);
  }
}
