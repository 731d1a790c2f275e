// Writes PMIx's v3 encoding. Each function gives the bytes of one element.

import type { ByteText } from '../../core/byte-text.ts';
import { Type } from './constants.ts';

export const u8 = (n: number): ByteText => String.fromCharCode(n & 255);
export const u16 = (n: number): ByteText => String.fromCharCode((n >>> 8) & 255, n & 255);
export const u32 = (n: number): ByteText => u16(n >>> 16) + u16(n);
export const size = (n: number): ByteText => u16(Type.uint64) + u32(n / 2 ** 32) + u32(n);
export const string = (text: ByteText): ByteText => `${u32(text.length + 1)}${text}\0`;
export const bytes = (data: ByteText): ByteText => size(data.length) + data;
export const proc = (namespace: string, rank: number): ByteText => string(namespace) + u32(rank);

/** Every top-level field of a message says how many elements it has. */
export const field = (element: ByteText): ByteText => u32(1) + element;
export const status = (code: number): ByteText => field(u32(code));

export function list(elements: readonly ByteText[]): ByteText {
  return field(size(elements.length)) + (elements.length > 0 ? u32(elements.length) + elements.join('') : '');
}

export function frame(tag: number, body: ByteText): ByteText {
  return u32(0) + u32(tag) + u32(body.length) + u32(0) + body;
}

/** Values by key, each with its type. Those that are undefined are left out. */
export type Values = Readonly<Record<string, ByteText | undefined>>;

function entries(values: Values, write: (key: string, value: ByteText) => ByteText): ByteText[] {
  return Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : write(key, value)));
}

export function keyValues(values: Values): ByteText {
  return entries(values, (key, value) => field(string(key) + value)).join('');
}

export const info = (key: string, value: ByteText): ByteText => string(key) + u32(0) + value;

function array(type: number, elements: readonly ByteText[]): ByteText {
  return u16(Type.array) + u16(type) + size(elements.length) + elements.join('');
}

export const value = {
  bool: (flag: boolean): ByteText => u16(Type.bool) + u8(Number(flag)),
  uint16: (n: number): ByteText => u16(Type.uint16) + u16(n),
  uint32: (n: number): ByteText => u16(Type.uint32) + u32(n),
  size: (n: number): ByteText => u16(Type.size) + size(n),
  rank: (n: number): ByteText => u16(Type.rank) + u32(n),
  string: (text: ByteText): ByteText => u16(Type.string) + string(text),
  nullString: u16(Type.string) + u32(0),
  bytes: (data: ByteText): ByteText => u16(Type.bytes) + bytes(data),
  proc: (namespace: string, rank: number): ByteText => u16(Type.proc) + proc(namespace, rank),
  array,
  infos: (values: Values): ByteText => array(Type.info, entries(values, info)),
};
