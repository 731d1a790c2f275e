// Parameter files: `key = value` lines, and in the manner of --tune, lines of --mca and -x options.

import { readable } from '../../core/byte-text.ts';
import { UserError } from '../../core/user-error.ts';
import { eachLine, type UserFile } from '../../rmaps/lines.ts';
import { flagOf, Scanner, type Given } from './scan.ts';
import { splitWords } from './words.ts';

/** What the file says, as the --mca and -x options that would say the same. */
export function readParamFile(file: UserFile): Given[] {
  const scanner = new Scanner();
  const options: Given[] = [];
  eachLine(file, (line) => {
    const [, key, text = ''] = /^(\w[\w.-]*)(?:[ \t]|\xc2\xa0)*=(?:[ \t]|\xc2\xa0)*(.*)$/s.exec(line) ?? [];
    const quoted = /^(["'])((?:(?!\1).)*)\1[ \t]*(?:#.*)?$/s.exec(text)?.[2];
    const value = quoted ?? text.replace(/(?:^|(?<![ \t])[ \t]+)#.*/s, '');
    const [part, ...more] = scanner.scan(key === undefined ? splitWords(line) : ['--mca', key, value]);
    if (part!.argv.length > 0 || more.length > 0)
      throw new UserError(`expected "key = value", not "${readable(part!.argv[0] ?? ':').slice(0, 60)}"`);
    const other = part!.options.find(({ name }) => name !== 'mca' && name !== 'x');
    if (other) throw new UserError(`only --mca and -x can be given here, not ${flagOf(other)}`);
    options.push(...part!.options);
  });
  return options;
}
