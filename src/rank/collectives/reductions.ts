// The operations of allreduce. All are commutative, NaN included, so every rank gets the same result.

import type { TypedArray } from '../bytes.ts';

export type Reduction = 'sum' | 'prod' | 'min' | 'max';

/** Folds `other` into `into`, which are of one type and length. */
export type Fold = (into: TypedArray, other: TypedArray) => void;

// Typed for one kind of array, but as right for the rest.
type Loop = (into: Float64Array, other: Float64Array) => void;

const LOOPS: Record<Reduction, Loop> = {
  sum(into, other) {
    for (let index = 0; index < into.length; index++) into[index]! += other[index]!;
  },
  prod(into, other) {
    for (let index = 0; index < into.length; index++) into[index]! *= other[index]!;
  },
  min(into, other) {
    for (let index = 0; index < into.length; index++) into[index] = Math.min(into[index]!, other[index]!);
  },
  max(into, other) {
    for (let index = 0; index < into.length; index++) into[index] = Math.max(into[index]!, other[index]!);
  },
};

/** Math.min and Math.max take no BigInt. */
const BIGINT_LOOPS: Record<Reduction, Loop> = {
  ...LOOPS,
  min(into, other) {
    for (let index = 0; index < into.length; index++)
      if (other[index]! < into[index]!) into[index] = other[index]!;
  },
  max(into, other) {
    for (let index = 0; index < into.length; index++)
      if (other[index]! > into[index]!) into[index] = other[index]!;
  },
};

/** A product of two 32-bit integers can lose its low bits in a double. */
const INT32_LOOPS: Record<Reduction, Loop> = {
  ...LOOPS,
  prod(into, other) {
    for (let index = 0; index < into.length; index++) into[index] = Math.imul(into[index]!, other[index]!);
  },
};

export function foldFor(data: TypedArray, reduction: Reduction): Fold {
  if (!Object.hasOwn(LOOPS, reduction))
    throw new RangeError(`allreduce takes 'sum', 'prod', 'min' or 'max', not ${JSON.stringify(reduction)}`);
  if (data instanceof BigInt64Array || data instanceof BigUint64Array) return BIGINT_LOOPS[reduction] as Fold;
  return (data instanceof Int32Array || data instanceof Uint32Array ? INT32_LOOPS : LOOPS)[reduction] as Fold;
}
