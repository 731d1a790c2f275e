// Parameter files: `key = value` lines, and in the manner of --tune, lines of --mca and -x options.

import { defined } from '../../core/assert.ts';
import { readable } from '../../core/byte-text.ts';
import { paramLineToWords } from '../../core/params/param-line.ts';
import { UserError } from '../../core/user-error.ts';
import { eachLine, type UserFile } from '../../rmaps/lines.ts';
import { flagOf, Scanner, type Given } from './scan.ts';

/** What the file says, as the --mca and -x options that would say the same. */
export function readParamFile(file: UserFile): Given[] {
  const scanner = new Scanner();
  const options: Given[] = [];
  eachLine(file, (line) => {
    const [part, ...more] = scanner.scan(paramLineToWords(line));
    const { argv, options: given } = defined(part);
    if (argv.length > 0 || more.length > 0)
      throw new UserError(`expected "key = value", not "${readable(argv[0] ?? ':').slice(0, 60)}"`);
    const other = given.find(({ name }) => name !== 'mca' && name !== 'x');
    if (other) throw new UserError(`only --mca and -x can be given here, not ${flagOf(other)}`);
    options.push(...given);
  });
  return options;
}
