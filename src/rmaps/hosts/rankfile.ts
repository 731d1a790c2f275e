// Rankfiles: `rank 0=node1 slot=1:0-2`, a line for each rank.

import { defined } from '../../core/assert.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import { UserError } from '../../core/user-error.ts';
import { parseSlotList } from '../bind/pins.ts';
import { eachLine, withoutComment, type UserFile } from '../lines.ts';
import type { HostEntry, Pins } from '../request.ts';
import { addMention, type WrittenList } from './mention.ts';

/** A host and CPUs for each rank, in the order of the ranks. */
export interface PinnedRanks {
  readonly entries: readonly HostEntry[];
  readonly pins: Pins;
}

export function readRankfile(file: UserFile, numbering: Pins['numbering']): PinnedRanks {
  const hosts: WrittenList = { origin: file.origin, entries: [], excluded: [], bare: 'one' };
  const entryOf = new Map<string, HostEntry>();
  const checked = new Set<string>();
  const entries: HostEntry[] = [];
  const slots: string[] = [];
  let count = 0;
  eachLine(file, (line) => {
    const text = withoutComment(line);
    if (text === '') return;
    const [, rank, host = '', spaced = ''] =
      /^rank\s*(\d+)\s*=\s*([^\s=]+)(?:\s+slots?\s*=\s*(\S.*))?$/i.exec(text) ?? [];
    if (rank === undefined) throw new UserError('expected a line like "rank 0=node1 slot=0-3"');
    if (Number(rank) >= MAX_RANKS) throw new UserError(`a job has at most ${MAX_RANKS} ranks`);
    if (entries[Number(rank)]) throw new UserError(`rank ${rank} is placed twice`);
    if (!entryOf.has(host)) {
      addMention(hosts, host);
      if (hosts.entries.length !== entryOf.size + 1 || defined(hosts.entries.at(-1)).slots !== undefined)
        throw new UserError(`"${host}" must name one host, with no count`);
      entryOf.set(host, defined(hosts.entries.at(-1)));
    }
    const slot = spaced.replace(/\s*([-,:;])\s*/g, '$1');
    if (slot !== '' && !checked.has(slot)) parseSlotList(slot, numbering);
    checked.add(slot);
    entries[Number(rank)] = defined(entryOf.get(host));
    slots[Number(rank)] = slot;
    count++;
  });
  if (count === 0 || count < entries.length) {
    const missing = count && entries.findIndex((entry) => !entry);
    throw new UserError(`${file.origin} has no line for rank ${missing}`);
  }
  return { entries, pins: { origin: file.origin, numbering, slots } };
}
