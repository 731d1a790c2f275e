// Intel MPI's -gtool: `valgrind --quiet:0,3;perf record:all` runs some of the ranks under a tool each.

import { readable, type ByteText } from '../../core/byte-text.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import { parseRanges, span } from '../../core/ranges.ts';
import { UserError } from '../../core/user-error.ts';
import { splitWords } from '../../core/words.ts';
import type { Tool } from '../../core/world.ts';
import { eachLine, userFile, within } from '../../rmaps/lines.ts';
import type { Context } from './context.ts';
import { valuesOf } from './scan.ts';

function parseTool(text: ByteText): Tool {
  const [, command = '', list = '', mode = 'exclusive', architecture] =
    /^(.*):\s*([\w,-]+)(?:=([\w,-]+))?(@\w+)?\s*$/s.exec(text) ?? [];
  const ranks = list === 'all' ? span(0, MAX_RANKS) : parseRanges(list);
  const argv = splitWords(command);
  if (!ranks || argv.length === 0)
    throw new UserError(`"${readable(text)}" is not like "valgrind --quiet:0,2-3"`);
  if (mode !== 'exclusive' || architecture)
    throw new UserError(
      `${architecture ?? `=${mode}`} is not supported; name the ranks that are to run under the tool`,
    );
  return { ranks, argv };
}

/** The first that names a rank is its tool. */
export function toolsOf({ options, cwd }: Context): Tool[] {
  const tools: Tool[] = [];
  const add = (list: ByteText): void => {
    for (const text of list.split(';')) if (text.trim()) tools.push(parseTool(text));
  };
  for (const list of valuesOf(options, 'gtool')) within('-gtool', () => add(list));
  for (const path of valuesOf(options, 'gtoolfile')) eachLine(userFile('-gtoolfile', cwd, path), add);
  return tools;
}
