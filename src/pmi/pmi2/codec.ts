// PMI-2 messages: a length in six characters, then `cmd=name;key=value;...`. A semicolon in a value is doubled.

import type { ByteText } from '../../core/byte-text.ts';
import { excerpt, ProtocolError } from '../limits.ts';
import type { Fields } from '../pmi1/codec.ts';

const LENGTH_BYTES = 6;

export function measureMessage(input: ByteText): number {
  if (input.length < LENGTH_BYTES) return LENGTH_BYTES;
  const length = input.slice(0, LENGTH_BYTES);
  if (!/^ *\d+ *$/.test(length)) throw new ProtocolError(`${excerpt(input)} where a length must be`);
  return LENGTH_BYTES + Number(length);
}

/** In order, since a spawn repeats its keys for each program. */
export function parseMessage(message: ByteText): [key: string, value: ByteText][] {
  const fields: [string, ByteText][] = [];
  for (let at = LENGTH_BYTES; at < message.length;) {
    const equals = message.indexOf('=', at);
    let end = message.indexOf(';', at);
    if (end > equals) while (end >= 0 && message[end + 1] === ';') end = message.indexOf(';', end + 2);
    if (equals < 0 || end < equals)
      throw new ProtocolError(`${excerpt(message.slice(at))} where a field must be`);
    fields.push([message.slice(at, equals), message.slice(equals + 1, end).replaceAll(';;', ';')]);
    at = end + 1;
  }
  return fields;
}

export function formatMessage(cmd: string, fields: Fields): ByteText {
  const body = Object.entries<Fields[string]>({ cmd, ...fields })
    .map(([key, value]) => (value === undefined ? '' : `${key}=${String(value).replaceAll(';', ';;')};`))
    .join('');
  return String(body.length).padEnd(LENGTH_BYTES) + body;
}
