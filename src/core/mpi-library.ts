// What can be told of an MPI library from the name of its file, such as libmpi.so.40.30.4.

export interface SeenLibrary {
  readonly usesPmix: boolean;
  /** Absent for a program that has mapped none. */
  readonly path?: string;
}

export const LIBRARY_FILE = /\/libmpi(?:ch)?\.so\.(\d+)(?:\.(\d+))?[.\d]*$/;
const OPEN_MPI = 40;

function versionOf({ path = '' }: SeenLibrary): [major: number, minor: number] | undefined {
  const [, major, minor = 0] = LIBRARY_FILE.exec(path) ?? [];
  return major === undefined ? undefined : [Number(major), Number(minor)];
}

export function nameLibrary({ usesPmix, path }: SeenLibrary): string {
  return path ?? `a library that speaks ${usesPmix ? 'PMIx' : 'PMI'}`;
}

/** Releases that differ only in their last number work together. */
export function areDifferent(one: SeenLibrary, other: SeenLibrary): boolean {
  const [first, second] = [one, other].map(versionOf);
  return one.usesPmix !== other.usesPmix || (first && second ? first.join() !== second.join() : false);
}

export interface WorldCall {
  /** How many such collectives the world has completed. */
  readonly sequence: number;
  readonly hasData: boolean;
  readonly hasRankZero: boolean;
}

/** Whether a fence or barrier of the whole world is known to be that of MPI_Finalize. */
export function isFinalize(library: SeenLibrary, { sequence, hasData, hasRankZero }: WorldCall): boolean {
  const [major, minor = 0] = versionOf(library) ?? [];
  if (major === undefined || hasData) return false;
  // MPI_Init makes two fences in Open MPI 4, and four in Open MPI 5.
  if (major >= OPEN_MPI) return sequence >= (major === OPEN_MPI && minor < 40 ? 2 : 4);
  // The barriers of MPICH's MPI_Init share keys. Before MPICH 5, only rank 0 brings one to the first.
  return !library.usesPmix && (sequence > 0 || hasRankZero || minor >= 6);
}
