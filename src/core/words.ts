// Splits a line of an appfile or a tune file into words.

import type { ByteText } from './byte-text.ts';
import { UserError } from './user-error.ts';

/**
 * Quotes group words and `#` starts a comment. No shell reads the line, so `$`, `*`, `>` and a backslash
 * are text, as they are to Open MPI; that is why a library for shell syntax would not do.
 */
export function splitWords(line: ByteText): ByteText[] {
  const words: ByteText[] = [];
  for (const [word] of line.matchAll(/(?:"[^"]*"|'[^']*'|[^ \t])+/g)) {
    if (word.startsWith('#')) break;
    const unquoted = word.replace(/"([^"]*)"|'([^']*)'|["']/g, (all, double?: string, single?: string) => {
      if (all.length === 1) throw new UserError(`a ${all} is not closed`);
      return double ?? single ?? '';
    });
    words.push(unquoted);
  }
  if (words.at(-1) === '\\') throw new UserError('a line cannot be continued with a backslash');
  return words;
}
