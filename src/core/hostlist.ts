// Lists of host names in Slurm's short form: `node[01-16,20],head`. A backslash keeps `,[]\` literal.

import { defined } from './assert.ts';
import { MAX_HOSTS } from './limits.ts';
import { UserError } from './user-error.ts';

const escape = (text: string): string => text.replace(/[\\,[\]]/g, '\\$&');
const isDigit = (character = ''): boolean => character >= '0' && character <= '9';
const padded = (value: number, like: string): string => String(value).padStart(like.length, '0');

/** The text before and after the number in `name` where `next` first differs from it. */
function frameOf(name: string, next: string): [prefix: string, suffix: string] {
  let start = 0;
  while (start < name.length && name[start] === next[start]) start++;
  while (isDigit(name[start - 1])) start--;
  let end = start;
  while (isDigit(name[end])) end++;
  return [name.slice(0, start), name.slice(end)];
}

function numberIn(name: string | undefined, prefix: string, suffix: string): string | undefined {
  if (!name?.startsWith(prefix) || !name.endsWith(suffix)) return undefined;
  const digits = name.slice(prefix.length, name.length - suffix.length);
  return /^\d{1,15}$/.test(digits) ? digits : undefined;
}

function foldNumbers(numbers: readonly string[]): string {
  const ranges: string[] = [];
  for (let at = 0; at < numbers.length;) {
    const first = defined(numbers[at]);
    let length = 1;
    while (numbers[at + length] === padded(Number(first) + length, first)) length++;
    at += length;
    ranges.push(length === 1 ? first : `${first}-${numbers[at - 1]}`);
  }
  return ranges.join(',');
}

/** Keeps order and repeats, so `expandHosts` gives back exactly these (non-empty) names. */
export function foldHosts(names: readonly string[]): string {
  const items: string[] = [];
  for (let at = 0; at < names.length;) {
    const [prefix, suffix] = frameOf(defined(names[at]), names[at + 1] ?? '');
    const numbers: string[] = [];
    for (let digits; (digits = numberIn(names[at + numbers.length], prefix, suffix));) numbers.push(digits);
    items.push(
      numbers.length > 1
        ? `${escape(prefix)}[${foldNumbers(numbers)}]${escape(suffix)}`
        : escape(defined(names[at])),
    );
    at += Math.max(1, numbers.length);
  }
  return items.join(',');
}

function checkCount(count: number, text: string): void {
  if (count > MAX_HOSTS) throw new UserError(`"${text}" names more than ${MAX_HOSTS} hosts`);
}

function expandNumbers(list: string, text: string): string[] {
  const numbers: string[] = [];
  for (const range of list.split(',')) {
    const [, first, last = first] = /^\s*(\d{1,15})(?:-(\d{1,15}))?\s*$/.exec(range) ?? [];
    if (first === undefined || Number(last) < Number(first))
      throw new UserError(`"${text}" has a bad range, [${list}]; write one like [01-16,20]`);
    checkCount(numbers.length + Number(last) - Number(first) + 1, text);
    for (let value = Number(first); value <= Number(last); value++) numbers.push(padded(value, first));
  }
  return numbers;
}

export function expandHosts(text: string): string[] {
  const names: string[] = [];
  let stems = [''];
  for (const [token, escaped, list] of `${text},`.matchAll(/\\([^])|\[([^[\]]*)\]|[^\\,[\]]+|[^]/g)) {
    if (token === ',') {
      for (const stem of stems) if (stem) names.push(stem);
      checkCount(names.length, text);
      stems = [''];
    } else if (token === '[' || token === ']') {
      throw new UserError(`"${text}" has an unmatched "${token}"`);
    } else {
      const endings = list === undefined ? [escaped ?? token] : expandNumbers(list, text);
      checkCount(stems.length * endings.length, text);
      stems = stems.flatMap((stem) => endings.map((ending) => stem + ending));
    }
  }
  if (stems[0]) throw new UserError(`"${text}" ends in a backslash`);
  return names;
}
