// Maps whose values are made on first use.

/** A Map or a WeakMap. */
type Keyed<Key, Value> = Pick<Map<Key, Value>, 'get' | 'has'> & { set(key: Key, value: Value): unknown };

/** The value under `key`, made on first use. */
export function obtain<Key, Value>(known: Keyed<Key, Value>, key: Key, make: () => Value): Value {
  let value = known.get(key);
  if (value === undefined && !known.has(key)) {
    value = make();
    known.set(key, value);
  }
  return value as Value;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) obtain(groups, keyOf(item), () => []).push(item);
  return groups;
}
