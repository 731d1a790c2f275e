// Node ends a snapshot with a code cache for each of its several hundred built-in modules, which is more
// than half of the file, and reads and copies them all at every start. This keeps only those asked for.
// A module without one is compiled from source. The section is a count, and then that many pairs of a
// name and a cache, each after a 64-bit length; a file that does not end exactly so is left as it is.

import { readFileSync, writeFileSync } from 'node:fs';

const WORD = 8;
const [FEWEST_MODULES, MOST_MODULES, LONGEST_NAME] = [100, 2000, 200];

function readSection(blob, start) {
  const wordAt = (at) =>
    at + WORD <= blob.length && blob.readUInt32LE(at + 4) === 0 ? blob.readUInt32LE(at) : NaN;
  const count = wordAt(start);
  if (!(count >= FEWEST_MODULES && count <= MOST_MODULES)) return undefined;
  const entries = [];
  let at = start + WORD;
  while (entries.length < count && wordAt(at) <= LONGEST_NAME) {
    const nameEnd = at + WORD + wordAt(at);
    const end = nameEnd + WORD + wordAt(nameEnd);
    entries.push({ name: blob.toString('latin1', at + WORD, nameEnd), bytes: blob.subarray(at, end) });
    at = end;
  }
  return at === blob.length && entries.length === count ? entries : undefined;
}

/** Returns whether the section was found. */
export function trimSnapshot(path, wanted) {
  const blob = readFileSync(path);
  for (let start = 0; start < blob.length; start++) {
    const kept = readSection(blob, start)?.filter(({ name }) => wanted.test(name));
    if (!kept) continue;
    blob.writeUInt32LE(kept.length, start);
    writeFileSync(path, Buffer.concat([blob.subarray(0, start + WORD), ...kept.map(({ bytes }) => bytes)]));
    return true;
  }
  return false;
}
