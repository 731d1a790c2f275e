// Finds the parts of an MPMD command, on the command line or in an appfile.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { UserError } from '../../core/user-error.ts';
import { eachLine, userFile } from '../../rmaps/lines.ts';
import { firstFlagOf, flagOf, has, splitPair, valueOf, type Given, type Part, type Scanner } from './scan.ts';
import { isOurs } from './settings.ts';
import type { OptionName } from './table.ts';
import { splitWords } from '../../core/words.ts';

/** Each part has its own of these, or they add up. Any other option holds for the whole job. */
const REPEATABLE = new Set<OptionName>([
  'np',
  'host',
  'hosts',
  'hostfile',
  'f',
  'machine',
  'wdir',
  'path',
  'x',
  'env',
  'genv',
  'genvlist',
  'pmixmca',
  'tune',
  'output',
  'output-ranks',
  'display',
  'preload-files',
  'gtool',
  'genvexcl',
]);

export interface Parts {
  readonly parts: readonly Part[];
  /** The options beside --app, which serve every line of the appfile. */
  readonly defaults: readonly Given[];
}

function readAppfile(scanner: Scanner, cwd: ByteText, path: ByteText): Part[] {
  const file = userFile('appfile', cwd, path);
  const parts: Part[] = [];
  eachLine(file, (line) => {
    for (const part of scanner.scan(splitWords(line))) {
      if (part.argv.length === 0) throw new UserError('there is no program to run');
      if (has(part.options, 'app')) throw new UserError('an appfile cannot name another');
      parts.push(part);
    }
  });
  if (parts.length === 0) throw new UserError(`${file.origin} names no program`);
  return parts;
}

/** Refuses parts that disagree on an option of the whole job, so that no part's choice is dropped silently. */
function checkAgreement(parts: readonly Part[]): void {
  const forOnePart = parts
    .flatMap(({ options }) => options)
    .find(({ flag }) => /^--?env(none|list)$/.test(flag));
  if (forOnePart)
    throw new UserError(
      `${flagOf(forOnePart)} cannot hold for one of several parts; use -genvnone or -genvlist`,
    );
  const chosen = new Map<string, ByteText>();
  for (const { options } of parts) {
    const own = new Map<string, ByteText>();
    for (const given of options) {
      const [key] = splitPair(given.value);
      if (given.name === 'mca' ? isOurs(key) : !REPEATABLE.has(given.name))
        own.set(given.name === 'mca' ? `--mca ${key}` : firstFlagOf(given.spec), given.value);
    }
    for (const [flag, value] of own) {
      if ((chosen.get(flag) ?? value) !== value)
        throw new UserError(
          `${flag} holds for the whole job, but the parts of the command give it different values`,
        );
      chosen.set(flag, value);
    }
  }
}

export function findParts(scanner: Scanner, written: readonly Part[], cwd: ByteText): Parts {
  const { options, argv } = defined(written[0]);
  const appfile = valueOf(options, 'app');
  if (written.slice(1).some((part) => has(part.options, 'app')))
    throw new UserError('--app cannot follow a program');
  const needsNone = appfile !== undefined ? '--app' : has(options, 'check-links') && '--check-links';
  if (needsNone && (argv.length > 0 || written.length > 1))
    throw new UserError(`${needsNone} takes no program, but "${readable(argv[0] ?? ':')}" follows it`);
  const empty = written.findIndex((part) => part.argv.length === 0);
  if (!needsNone && empty >= 0) {
    const where = written.length > 1 ? ` in part ${empty + 1} of the command` : '';
    throw new UserError(
      `there is no program to run${where}; the usage is mpirun [options] program [arguments]`,
    );
  }
  const parts = appfile === undefined ? written : readAppfile(scanner, cwd, appfile);
  if (parts.some((part) => part.argv[0] === '')) throw new UserError("the program's name is empty");
  if (parts.length > 1) checkAgreement(parts);
  return { parts, defaults: appfile === undefined ? [] : options };
}
