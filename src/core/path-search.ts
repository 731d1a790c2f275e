// Finds a program as a shell would: for ranks, and for ssh, srun and agents.

import { constants } from 'node:fs';
import { readable, type ByteText } from './byte-text.ts';
import type { Files } from './files.ts';

export interface SearchResult {
  readonly path?: ByteText;
  readonly size?: number;
  /** Why the first thing of that name cannot be run. */
  readonly unusable?: string;
}

/** A name with a slash is not looked for in `folders`. Relative paths start from `cwd`. */
export async function searchProgram(
  name: ByteText,
  folders: readonly ByteText[],
  cwd: ByteText,
  files: Files,
): Promise<SearchResult> {
  const isSearched = !name.includes('/');
  let unusable: string | undefined;
  // One at a time, so that a dead mount further along does not matter.
  for (const candidate of isSearched ? folders.map((folder) => `${folder || '.'}/${name}`) : [name]) {
    const path = candidate.startsWith('/') ? candidate : `${cwd}/${candidate.replace(/^\.\//, '')}`;
    const stats = await files.stat(path);
    if (stats?.isFile() && (await files.allows(path, constants.X_OK))) return { path, size: stats.size };
    if (stats?.isFile()) unusable ??= `${readable(path)} is not executable`;
    else if (stats && !isSearched) unusable = `${readable(path)} is not a file`;
  }
  return { unusable };
}
