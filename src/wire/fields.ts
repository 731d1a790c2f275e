// The kinds of field that messages have. Both ends run one build and have authenticated each other, so
// records and lists are checked for their kind only.

import * as v from 'valibot';
import { defined } from '../core/assert.ts';
import { MalformedInput } from './codec.ts';
import type { Lane } from './frames.ts';

type Field<Value> = v.GenericSchema<unknown, Value>;

const anyCount = v.custom((value) => Number.isSafeInteger(value) && (value as number) >= 0);
const anyText = v.string();
const anyList = v.custom(Array.isArray);
const anyRecord = v.custom((value) => typeof value === 'object' && value !== null);

export const count = <Value extends number = number>(): Field<Value> => anyCount as Field<Value>;
export const text = <Value extends string = string>(): Field<Value> => anyText as unknown as Field<Value>;
export const list = <Item>(): Field<readonly Item[]> => anyList as Field<readonly Item[]>;
export const record = <Value extends object>(): Field<Value> => anyRecord as Field<Value>;
export const flag = v.boolean();
export const bytes: Field<Uint8Array> = v.instance(Uint8Array);

export type MessageTable = Readonly<Record<string, readonly [Lane, v.ObjectEntries]>>;

export type MessageOf<Table extends MessageTable> = {
  [Type in keyof Table]: { readonly type: Type } & v.InferOutput<v.ObjectSchema<Table[Type][1], undefined>>;
}[keyof Table];

/** Throws unless `message` is one of the table's. */
export function checkMessage<Table extends MessageTable>(table: Table, message: unknown): MessageOf<Table> {
  const fields = (message ?? {}) as Record<string, unknown>;
  const { type } = fields;
  if (typeof type !== 'string' || !Object.hasOwn(table, type))
    throw new MalformedInput('a message of no known type');
  const expected = defined(table[type])[1];
  for (const name in expected) {
    if (!v.is(defined(expected[name]), fields[name]))
      throw new MalformedInput(`a ${type} message with a bad ${name}`);
  }
  return message as MessageOf<Table>;
}
