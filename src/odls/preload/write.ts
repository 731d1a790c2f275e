// Writes preloaded files into a job's private directory.

import { assert } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import type { Piece } from '../../core/preload.ts';

/** Pieces come in order. We make no links, so a name without `..` cannot lead out of `directory`. */
export function writePiece(
  directory: ByteText,
  { name, kind, position, bytes }: Piece,
  files: Files,
): Promise<void> {
  assert(!name.split('/').includes('..'), "a preloaded file stays in the job's directory");
  return files.use(`${directory}/${name}`, async (calls, path) => {
    if (kind === 'directory') await calls.mkdir(path, 0o700);
    else await calls.appendFile(path, bytes);
    // The caller's umask is meant for the ranks.
    if (position === 0) await calls.chmod(path, kind === 'file' ? 0o600 : 0o700);
  });
}
