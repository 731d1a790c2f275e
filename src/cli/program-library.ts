// Finds which MPI library the program of a command line is linked to, on mpirun's host.

import type { ByteText, Environment } from '../core/byte-text.ts';
import type { Dialect } from '../core/dialect.ts';
import { Files } from '../core/files.ts';
import { noteAwaitedPath } from '../core/front.ts';
import { nodeClock } from '../core/node-clock.ts';
import { searchProgram } from '../core/path-search.ts';
import { every, waitAtMost } from '../core/timers.ts';
import { dialectOfLibrary, linkedMpi } from '../odls/probing/linked-mpi.ts';

/** A job whose program is on a dead mount must still get as far as saying so. */
const PATIENCE_MS = 3000;
const NOTE_MS = 250;

export interface ProgramSearch {
  readonly name: ByteText;
  readonly folders: readonly ByteText[];
  readonly cwd: ByteText;
  readonly environment: Environment;
}

export interface ProgramLibrary {
  readonly dialect?: Dialect;
  /** The path that did not answer in time. */
  readonly stuckOn?: string;
}

async function inspect(
  { name, folders, cwd, environment }: ProgramSearch,
  files: Files,
): Promise<Dialect | undefined> {
  const { path } = await searchProgram(name, folders, cwd, files);
  // A preloaded library may change what the ranks do, but not whose launcher they were built for.
  const linked = path && (await linkedMpi(path, { ...environment, LD_PRELOAD: '' }, files));
  return linked ? dialectOfLibrary(linked, files) : undefined;
}

export async function findLibrary(search: ProgramSearch): Promise<ProgramLibrary> {
  const files = new Files();
  // The daemons say what is wrong with a program that cannot be read.
  const inspection = inspect(search, files).catch(() => undefined);
  const stopNoting = every(nodeClock, NOTE_MS, () => noteAwaitedPath(files.stuckOn));
  const dialect = await waitAtMost(nodeClock, PATIENCE_MS, inspection);
  stopNoting();
  noteAwaitedPath();
  return { dialect, stuckOn: files.stuckOn };
}
