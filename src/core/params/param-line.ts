// A line of an MCA parameter file: `key = value`, or in the manner of --tune, --mca and -x options.

import type { ByteText } from '../byte-text.ts';
import { splitWords } from '../words.ts';

/** The words of a command line that would say the same. Throws a UserError if a quote is not closed. */
export function paramLineToWords(line: ByteText): ByteText[] {
  const [, key, text = ''] = /^(\w[\w.-]*)(?:[ \t]|\xc2\xa0)*=(?:[ \t]|\xc2\xa0)*(.*)$/s.exec(line) ?? [];
  if (key === undefined) return splitWords(line);
  const quoted = /^(["'])((?:(?!\1).)*)\1[ \t]*(?:#.*)?$/s.exec(text)?.[2];
  const value = quoted ?? text.replace(/(?:^|(?<![ \t])[ \t]+)#.*/s, '');
  return ['--mca', key, value];
}
