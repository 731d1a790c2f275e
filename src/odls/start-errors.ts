// Explains why the shepherd could not start a rank.

import { getSystemErrorMap } from 'node:util';
import { readable } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { SpawnStep } from './shepherd-protocol.ts';
import type { SpawnOrder } from './host-services.ts';

const ENOENT = 2;
const ENOEXEC = 8;

export const DESCRIPTOR_ADVICE = 'each rank takes four descriptors; raise the hard limit there (ulimit -Hn)';

export function describeErrno(errno: number): string {
  if (errno === ENOEXEC) return 'it is not a program for this machine';
  return getSystemErrorMap().get(-errno)?.[1] ?? `error ${errno}`;
}

export function explainStartError(
  step: SpawnStep,
  errno: number,
  { executable, cpus }: SpawnOrder,
): StartError {
  const cause = describeErrno(errno);
  const path = readable(executable.path);
  switch (step) {
    case 'descriptors':
      return { status: 1, reason: `cannot open its pipes: ${cause}`, advice: DESCRIPTOR_ADVICE };
    case 'fork':
      return {
        status: 1,
        reason: `cannot create a process: ${cause}`,
        advice: "raise the process limit there (ulimit -u, or the cgroup's pids.max)",
      };
    case 'bind':
      return {
        status: 1,
        reason: `cannot bind it to CPUs ${cpus}: ${cause}`,
        advice: '--bind-to none leaves ranks unbound',
      };
    case 'chdir':
      return { status: 1, reason: `cannot enter the directory ${readable(executable.cwd)}: ${cause}` };
    case 'exec':
      // We have just seen the file itself.
      if (errno === ENOENT)
        return { status: 127, reason: `the interpreter or loader that ${path} names was not found` };
      return { status: 126, reason: `cannot run ${path}: ${cause}` };
  }
}

/** What the kernel has to read to start the rank. We have just seen all of it but the interpreter. */
export function describeStuckStart({ executable: { path, interpreter } }: SpawnOrder): string {
  return readable(interpreter ? `${interpreter}, the interpreter of ${path}` : path);
}
