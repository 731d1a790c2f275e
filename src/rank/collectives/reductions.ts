// The operations of allreduce. All are commutative, NaN included, so every rank gets the same result.

import { viewLike, type TypedArray } from '../bytes.ts';
import { system } from '../system.ts';

/** In the order of the enum in native/rank/fold.c. */
const REDUCTIONS = ['sum', 'prod', 'min', 'max'] as const;
export type Reduction = (typeof REDUCTIONS)[number];

export function checkReduction(reduction: Reduction): void {
  if (!REDUCTIONS.includes(reduction))
    throw new RangeError(`allreduce takes 'sum', 'prod', 'min' or 'max', not ${JSON.stringify(reduction)}`);
}

/** Folds into `into` as many elements of its type from the start of `other`. */
export function fold(reduction: Reduction, into: TypedArray, other: Uint8Array): void {
  const code = REDUCTIONS.indexOf(reduction);
  if (system.fold(code, into, other) === 0) return;
  // C has no Uint8ClampedArray or Float16Array. They are folded as doubles, and storing those clamps or rounds.
  const operand = viewLike(into, other.buffer, other.byteOffset, other.byteOffset + into.byteLength);
  const doubles = Float64Array.from(into as ArrayLike<number>);
  system.fold(code, doubles, Float64Array.from(operand as ArrayLike<number>));
  (into as Float64Array).set(doubles);
}
