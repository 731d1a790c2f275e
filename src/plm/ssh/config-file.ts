// Reads ssh_config files, with what they include, into directives. ./config.ts gives those their meaning.

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf } from '../../core/user-error.ts';
import { splitWords } from '../words.ts';
import { compilePatterns, hasWildcard, type Matcher } from './patterns.ts';

/** OpenSSH's own limit. */
const MAX_INCLUDE_DEPTH = 16;

export interface Criterion {
  readonly attribute: string;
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
      negated,
      matches: compilePatterns(patterns ?? []),
    });
  }
  return criteria;
}

function expandGlob(pattern: string): string[] {
  if (!hasWildcard(pattern)) return [pattern];
  const last = basename(pattern);
  const matches = compilePatterns([last]);
  return expandGlob(dirname(pattern))
    .filter((directory) => statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    .flatMap((directory) =>
      readdirSync(directory)
        .filter((name) => matches(name) && name.startsWith('.') === last.startsWith('.'))
        .sort()
        .map((name) => join(directory, name)),
    );
}

function include(pattern: string, origin: ConfigOrigin): Directive[] {
  if (/[[%$\\]|^~[^/]/.test(pattern) || origin.depth >= MAX_INCLUDE_DEPTH) {
    return [{ kind: 'opaque', what: `Include ${pattern}` }];
  }
  const path = pattern.startsWith('~/')
    ? join(origin.home, pattern.slice(2))
    : resolve(origin.directory, pattern);
  const inner = { ...origin, depth: origin.depth + 1, checked: true };
  return expandGlob(path).map((file) => readConfig(file, inner));
}

/** One line of a file, or the argument of one -o. */
export function parseLine(line: string, origin: ConfigOrigin): Directive[] {
  const [, name, rest = ''] = /^\s*([^\s=#][^\s=]*)\s*=?(.*)$/s.exec(line) ?? [];
  if (name === undefined) return [];
  const keyword = name.toLowerCase();
  const values = splitWords(rest, name);
  if (values.length === 0) return [{ kind: 'opaque', what: `${name} with no value` }];
  if (keyword === 'host') return [{ kind: 'host', matches: compilePatterns(values) }];
  if (keyword === 'match') return [{ kind: 'match', criteria: parseCriteria(values) }];
  if (keyword === 'include') return values.flatMap((pattern) => include(pattern, origin));
  return [{ kind: 'option', keyword, values }];
}

/** A file that does not exist is empty. */
export function readConfig(path: string, origin: ConfigOrigin): Directive {
  try {
    const status = statSync(path, { throwIfNoEntry: false });
    if (!status) return { kind: 'include', directives: [] };
    const unsafe = (status.uid !== 0 && status.uid !== process.getuid?.()) || status.mode & 0o022;
    if (origin.checked && unsafe) return { kind: 'opaque', what: `the owner or permissions of ${path}` };
    const lines = readFileSync(path, 'utf8').split('\n');
    return { kind: 'include', directives: lines.flatMap((line) => parseLine(line, origin)) };
  } catch (error) {
    return { kind: 'opaque', what: `${path} (${messageOf(error)})` };
  }
}
