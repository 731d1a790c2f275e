// Users' arrays as bytes.

import { Buffer } from 'node:buffer';
import { isTypedArray } from 'node:util/types';

type NumberArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | Float32Array
  | Float64Array;

/** Any typed array; a Buffer is one. */
export type TypedArray = NumberArray | BigInt64Array | BigUint64Array;

export const NO_BYTES = new Uint8Array(0);

export function checkData(data: unknown): void {
  if (!isTypedArray(data)) throw new TypeError('data must be a typed array or a Buffer');
}

export function bytesOf(data: TypedArray): Uint8Array {
  if (data instanceof Uint8Array) return data;
  checkData(data);
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/** The bytes from `start` to `end`, seen as an array of the same type as `model`. */
export function viewLike<Data extends TypedArray>(
  model: Data,
  buffer: ArrayBufferLike,
  start: number,
  end: number,
): Data {
  if (Buffer.isBuffer(model)) return Buffer.from(buffer, start, end - start) as Uint8Array as Data;
  const Type = model.constructor as new (buffer: ArrayBufferLike, offset: number, length: number) => Data;
  return new Type(buffer, start, (end - start) / model.BYTES_PER_ELEMENT);
}

/** Below this, a loop is done before `set` has its view. */
const SHORT = 48;

export function copyBytes(from: Uint8Array, start: number, length: number, to: Uint8Array, at: number): void {
  if (length <= SHORT) for (let index = 0; index < length; index++) to[at + index] = from[start + index]!;
  else
    to.set(length === from.length ? from : new Uint8Array(from.buffer, from.byteOffset + start, length), at);
}

export function copyOf(from: Uint8Array, start: number, length: number): Uint8Array {
  const copy = new Uint8Array(length);
  copyBytes(from, start, length, copy, 0);
  return copy;
}
