// The named fields of a PMI-1 or PMI-2 request.

import { defined } from '../core/assert.ts';
import type { ByteText } from '../core/byte-text.ts';
import type { ClientEvent } from '../core/pmi-runtime.ts';
import { excerpt, ProtocolError } from './limits.ts';

export type Request = ReadonlyMap<string, ByteText>;

export function required(request: Request, name: string): ByteText {
  const value = request.get(name);
  if (value === undefined)
    throw new ProtocolError(`a ${excerpt(request.get('cmd') ?? 'spawn')} without its ${name}`);
  return value;
}

/** The fields `${prefix}0`, `${prefix}1` and on. Clients differ in whether they count from 0 or from 1. */
export function numbered(request: Request, prefix: string): ByteText[] {
  const values: ByteText[] = [];
  for (let at = request.has(`${prefix}0`) ? 0 : 1; request.has(prefix + at); at++)
    values.push(defined(request.get(prefix + at)));
  return values;
}

export function numberedPairs(request: Request, keyPrefix: string, valuePrefix: string): [string, string][] {
  const values = numbered(request, valuePrefix);
  return numbered(request, keyPrefix).map((key, at) => [key, values[at] ?? '']);
}

/** What MPICH sends when it has printed its own message. */
const NO_MESSAGE = 'abort';

/** A client that names no code, or none that can be read, has still failed. */
export function abortEvent(request: Request, message: string): ClientEvent {
  const code = request.get('exitcode') ?? '';
  return {
    kind: 'abort',
    code: /^-?\d{1,10}$/.test(code) ? Number(code) | 0 : 1,
    message: message === NO_MESSAGE ? '' : message,
  };
}
