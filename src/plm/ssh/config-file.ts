// Reads ssh_config files, with what they include, into directives. ./config.ts gives those their meaning.

import { basename, dirname, join, resolve } from 'node:path';
import { readable, toByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { messageOf } from '../../core/user-error.ts';
import { splitWords } from '../words.ts';
import { compilePatterns, hasWildcard, type Matcher } from './patterns.ts';

/** OpenSSH's own limit. */
const MAX_INCLUDE_DEPTH = 16;

export interface Criterion {
  readonly attribute: string;
  readonly argument?: string;
  readonly negated: boolean;
  readonly matches: Matcher;
}

export type Directive =
  | { readonly kind: 'option'; readonly keyword: string; readonly values: readonly string[] }
  | { readonly kind: 'host'; readonly matches: Matcher }
  | { readonly kind: 'match'; readonly criteria: readonly Criterion[] }
  | { readonly kind: 'include'; readonly directives: readonly Directive[] }
  /** Something that only OpenSSH itself can act on, or complain about. */
  | { readonly kind: 'opaque'; readonly what: string };

export interface ConfigOrigin {
  /** Where a relative Include starts. */
  readonly directory: string;
  readonly home: string;
  readonly depth: number;
  /** OpenSSH refuses a file that others may write, unless it is the system's or was named with -F. */
  readonly checked: boolean;
  readonly files: Files;
}

function parseCriteria(words: readonly string[]): Criterion[] {
  const rest = [...words];
  const criteria = [];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const attribute = word.replace(/^!/, '').toLowerCase();
    const argument = ['all', 'final', 'canonical'].includes(attribute) ? '' : rest.shift();
    const patterns = (attribute.endsWith('host') ? argument?.toLowerCase() : argument)?.split(',');
    const negated = word.startsWith('!');
    criteria.push({
      attribute: patterns ? attribute : word + '?',
      argument,
      negated,
      matches: compilePatterns(patterns ?? []),
    });
  }
  return criteria;
}

async function expandGlob(pattern: string, files: Files): Promise<string[]> {
  if (!hasWildcard(pattern)) return [pattern];
  const last = basename(pattern);
  const matches = compilePatterns([last]);
  const paths = [];
  for (const directory of await expandGlob(dirname(pattern), files)) {
    if (!(await files.stat(toByteText(directory)))?.isDirectory()) continue;
    const names = (await files.list(toByteText(directory))).map(readable);
    const chosen = names.filter((name) => matches(name) && name.startsWith('.') === last.startsWith('.'));
    paths.push(...chosen.sort().map((name) => join(directory, name)));
  }
  return paths;
}

async function include(pattern: string, origin: ConfigOrigin): Promise<Directive[]> {
  if (/[[%$\\]|^~[^/]/.test(pattern) || origin.depth >= MAX_INCLUDE_DEPTH) {
    return [{ kind: 'opaque', what: `Include ${pattern}` }];
  }
  const path = pattern.startsWith('~/')
    ? join(origin.home, pattern.slice(2))
    : resolve(origin.directory, pattern);
  const inner = { ...origin, depth: origin.depth + 1, checked: true };
  const paths = await expandGlob(path, origin.files);
  return Promise.all(paths.map((file) => readConfig(file, inner)));
}

/** One line of a file, or the argument of one -o. */
export async function parseLine(line: string, origin: ConfigOrigin): Promise<Directive[]> {
  const [, name, rest = ''] = /^\s*([^\s=#][^\s=]*)\s*=?(.*)$/s.exec(line) ?? [];
  if (name === undefined) return [];
  const keyword = name.toLowerCase();
  const values = splitWords(rest, name);
  if (values.length === 0) return [{ kind: 'opaque', what: `${name} with no value` }];
  if (keyword === 'host') return [{ kind: 'host', matches: compilePatterns(values) }];
  if (keyword === 'match') return [{ kind: 'match', criteria: parseCriteria(values) }];
  if (keyword === 'include')
    return (await Promise.all(values.map((pattern) => include(pattern, origin)))).flat();
  return [{ kind: 'option', keyword, values }];
}

/** A file that does not exist is empty. */
export async function readConfig(path: string, origin: ConfigOrigin): Promise<Directive> {
  try {
    const status = await origin.files.stat(toByteText(path));
    if (!status) return { kind: 'include', directives: [] };
    const unsafe = (status.uid !== 0 && status.uid !== process.getuid?.()) || status.mode & 0o022;
    if (origin.checked && unsafe) return { kind: 'opaque', what: `the owner or permissions of ${path}` };
    const lines = (await origin.files.readWhole(toByteText(path))).toString().split('\n');
    const directives = await Promise.all(lines.map((line) => parseLine(line, origin)));
    return { kind: 'include', directives: directives.flat() };
  } catch (error) {
    return { kind: 'opaque', what: `${path} (${messageOf(error)})` };
  }
}
