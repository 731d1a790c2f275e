// Splits text into words as OpenSSH splits a line of its configuration. Nothing is expanded.

import { UserError } from '../core/user-error.ts';

const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const WORD_OR_STRAY_QUOTE = new RegExp(String.raw`(?:${QUOTED}|\\.?|[^\s"'\\])+|["']`, 'g');
const QUOTED_OR_ESCAPED = new RegExp(String.raw`${QUOTED}|\\["'\\ ]`, 'g');

function unquote(part: string): string {
  return part.startsWith('\\') ? part.slice(1) : part.slice(1, -1).replace(/\\(["'\\])/g, '$1');
}

/** A word that starts with # begins a comment. `source` names the text in an error. */
export function splitWords(text: string, source: string): string[] {
  const words = [];
  for (const word of text.match(WORD_OR_STRAY_QUOTE) ?? []) {
    if (word.startsWith('#')) break;
    if (word === '"' || word === "'") throw new UserError(`${source} has a quote that is never closed`);
    words.push(word.replace(QUOTED_OR_ESCAPED, unquote));
  }
  return words;
}
