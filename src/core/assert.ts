// Invariants. One that fails is a bug of ours, and ends the job in whose scope it was met.
// Node's own module is not used, because it takes milliseconds to load.

export function assert(holds: unknown, invariant: string): asserts holds {
  if (!holds) throw new Error(`invariant failed: ${invariant}`);
}

/** For a value that the types allow to be missing, and the logic does not. */
export function defined<Value>(value: Value | undefined | null): Value {
  assert(value !== undefined && value !== null, 'a value that must exist is missing');
  return value;
}
