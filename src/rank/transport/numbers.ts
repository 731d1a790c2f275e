// The fields of a control frame. Doubles hold any length or address exactly.

import { copyBytes } from '../bytes.ts';

export function packNumbers(numbers: readonly number[]): Uint8Array {
  const bytes = Buffer.allocUnsafe(numbers.length * 8);
  numbers.forEach((value, index) => bytes.writeDoubleLE(value, index * 8));
  return bytes;
}

const oneNumber = new Float64Array(1);
const oneNumberBytes = new Uint8Array(oneNumber.buffer);

export function unpackNumbers(from: Uint8Array, start: number, length: number): number[] {
  const numbers: number[] = [];
  for (let at = start; at < start + length; at += 8) {
    copyBytes(from, at, 8, oneNumberBytes, 0);
    numbers.push(oneNumber[0]!);
  }
  return numbers;
}
