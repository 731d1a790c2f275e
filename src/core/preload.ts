// --preload-binary and --preload-files: what is to be sent, and the pieces in which it travels.

import type { ByteText } from './byte-text.ts';

/** A file or a directory of mpirun's host. */
export interface PreloadItem {
  /** As the user wrote it. */
  readonly path: ByteText;
  readonly cwd: ByteText;
  /** For a program: the folders to look for it in. */
  readonly folders?: readonly ByteText[];
  /** Its place in the job's directory, which `.` is itself. */
  readonly name: ByteText;
}

/** A directory, which comes before what is in it, or some of a file. */
export interface Piece {
  readonly name: ByteText;
  readonly kind: 'directory' | 'file' | 'executable';
  readonly position: number;
  readonly bytes: Uint8Array;
}

/** Gives the pieces one at a time: each call must wait for the one before. */
export type PieceReader = (done: (next: Piece | 'end' | { readonly reason: string }) => void) => void;

/** What a piece counts for against the window. An empty one is work too. */
export const costOfPiece = ({ bytes }: Piece): number => bytes.length + 4096;
