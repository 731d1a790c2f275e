// The operations of allreduce. All are commutative, NaN included, so every rank gets the same result.

import { viewLike, type TypedArray } from '../bytes.ts';

export type Reduction = 'sum' | 'prod' | 'min' | 'max';

// Typed for one kind of array, but as right for the rest. A loop that has seen more than four kinds is fifty times
// slower, so BigInts have loops of their own, and narrow elements are widened first.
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
  sum(into, other) {
    for (let index = 0; index < into.length; index++) into[index]! += other[index]!;
  },
  prod(into, other) {
    for (let index = 0; index < into.length; index++) into[index]! *= other[index]!;
  },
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

/** Narrow elements are widened this many at a time. */
const BLOCK = 4096;

function foldWidened(loop: Loop, into: Float64Array, other: Float64Array): void {
  for (let start = 0; start < into.length; start += BLOCK) {
    const ours = new Float64Array(into.subarray(start, start + BLOCK));
    loop(ours, new Float64Array(other.subarray(start, start + BLOCK)));
    into.set(ours, start);
  }
}

function loopsFor(data: TypedArray): Record<Reduction, Loop> {
  if (data instanceof BigInt64Array || data instanceof BigUint64Array) return BIGINT_LOOPS;
  return data instanceof Int32Array || data instanceof Uint32Array ? INT32_LOOPS : LOOPS;
}

export function checkReduction(reduction: Reduction): void {
  if (!Object.hasOwn(LOOPS, reduction))
    throw new RangeError(`allreduce takes 'sum', 'prod', 'min' or 'max', not ${JSON.stringify(reduction)}`);
}

/** Folds into `data` as many elements of its type from the start of `workspace`. */
export function fold(reduction: Reduction, data: TypedArray, workspace: ArrayBufferLike): void {
  const loop = loopsFor(data)[reduction];
  const into = data as Float64Array;
  const other = viewLike(into, workspace, 0, into.byteLength);
  if (into.BYTES_PER_ELEMENT < 4) foldWidened(loop, into, other);
  else loop(into, other);
}
