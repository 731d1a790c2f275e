// Hostfiles, in Open MPI's form (`node1 slots=4`) and Hydra's (`node1:4`).

import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import { integer, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import { eachLine, userFile, withoutComment } from '../lines.ts';
import type { HostEntry } from '../request.ts';
import {
  addEntry,
  addMention,
  checkUser,
  parseSlots,
  splitMentions,
  type HostFields,
  type WrittenList,
} from './mention.ts';

function parseField(word: string): HostFields {
  const [, key = '', value = ''] = /^([^=]*)=(.*)$/.exec(word) ?? [];
  if (/^(slots?|cpus?|count)$/i.test(key)) return { slots: parseSlots(key, value) };
  if (/^(max[-_]?(slots?|cpus?|count)|(slots|cpu|count)[-_]max)$/i.test(key))
    return { maxSlots: parseSlots(key, value) };
  if (/^port$/i.test(key)) return { port: parseValue(integer(0, '', 1, 65_535), key, value) };
  if (/^user([-_]?name)?$/i.test(key)) return { user: checkUser(value) };
  const advice = /^\d+$/.test(word)
    ? `write slots=${word}`
    : 'a host takes slots=, max_slots=, port= and user=';
  throw new UserError(`unexpected ${JSON.stringify(word)}; ${advice}`);
}

function addLine(list: WrittenList, line: string): void {
  const [hosts = '', ...words] = line
    .replace(/\s+/g, ' ')
    .replace(/ ?([=,]) ?/g, '$1')
    .replace(/ :(?!:) ?|(?<!:): (?=\d)/, ':')
    .split(' ');
  const mentions = splitMentions(hosts);
  // A spreadsheet's `node1,4` would otherwise name a host "4".
  if (mentions.length > 1) words.push(...mentions.filter((mention) => /^\d+$/.test(mention)));
  const fields: HostFields = {};
  for (const word of words.flatMap((joined) => joined.split(',')).filter(Boolean)) {
    const field = parseField(word);
    if (defined(Object.keys(field)[0]) in fields) throw new UserError(`"${word}" repeats a key`);
    Object.assign(fields, field);
  }
  for (const mention of mentions) addMention(list, mention, fields);
}

export function readHostfile(cwd: ByteText, path: ByteText): WrittenList {
  const file = userFile('hostfile', cwd, path);
  const list: WrittenList = { origin: file.origin, entries: [], excluded: [], bare: 'all' };
  // A scheduler's file repeats a host's line for each of its slots.
  const known = new Map<string, HostEntry>();
  eachLine(file, (line) => {
    const entry = known.get(line);
    if (entry) return addEntry(list, entry);
    const before = list.entries.length;
    addLine(list, withoutComment(line));
    if (list.entries.length === before + 1) known.set(line, defined(list.entries[before]));
  });
  if (list.entries.length + list.excluded.length === 0) throw new UserError(`${file.origin} names no host`);
  return list;
}
