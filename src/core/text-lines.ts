// The lines of a file as people save it.

import type { ByteText } from './byte-text.ts';

/** Each line that is not blank or a `#` comment, trimmed, with its offset in the text. */
export function* meaningfulLines(text: ByteText): Generator<[line: ByteText, offset: number]> {
  for (const { 0: whole, index } of text.matchAll(/[^\r\n]+/g)) {
    // Joining files leaves a byte-order mark at the start of any line. No-break spaces come from the web.
    const line = whole.replace(/^(?:\xef\xbb\xbf|\xc2\xa0|[ \t])+|(?<![ \t\xa0])(?:\xc2\xa0|[ \t])+$/g, '');
    if (line !== '' && !line.startsWith('#')) yield [line, index];
  }
}
