// The key-value store and the collective behind every protocol. A value reaches another host
// either with a collective or when a process there first asks for it, and then serves all its ranks.

import { defined } from '../core/assert.ts';
import { bytesOf, type ByteText } from '../core/byte-text.ts';
import type { ProcId, Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import type { Collective, Gathered, PmiRuntime } from '../core/pmi-runtime.ts';
import { subtract, type Ranges } from '../core/ranges.ts';
import type { World } from '../core/world.ts';
import { textOf } from './bytes.ts';
import { MAX_STORED_BYTES, ProtocolError } from './limits.ts';

/** What an entry costs beyond its text, so that many tiny ones are limited too. */
const ENTRY_BYTES = 128;

type Reader = (value: ByteText | undefined) => void;

/** A value that some of its readers have not been sent. */
interface Unsent {
  readonly value: ByteText;
  readers: Ranges;
  /** Other hosts may hold an older value. */
  readonly replaces: boolean;
}

/** What is known of a local process that has put something. */
interface Writer {
  bytes: number;
  readonly sizes: Map<string, number>;
  readonly unsent: Map<string, Unsent>;
}

/** Which value of a key will do: the first that contains `part`, or else the one that is there after `waitMs`. */
export interface Wanted {
  readonly part: ByteText;
  readonly waitMs: number;
}

/** A reader of a local process's key that waits for a newer value. */
interface Watcher {
  readonly key: string;
  readonly part: ByteText;
  finish(): void;
}

export function kvsKey(world: World, key: ByteText): string {
  return `kvs ${world.index} ${key}`;
}

function pack(texts: ByteText[]): Uint8Array {
  return bytesOf(texts.map((text) => `${text.length}:${text}`).join(''));
}

function unpack(bytes: Uint8Array): ByteText[] {
  const packed = textOf(bytes);
  const texts = [] as ByteText[];
  for (let at = 0, colon; (colon = packed.indexOf(':', at)) >= 0;) {
    at = colon + 1 + Number(packed.slice(at, colon));
    texts.push(packed.slice(colon + 1, at));
  }
  return texts;
}

export class Store {
  private readonly values = new Map<string, ByteText>();
  private readonly waiting = new Map<string, { owner?: ProcId; readers: Reader[] }>();
  private readonly writers = new Map<ProcId, Writer>();
  private readonly watchers = new Map<ProcId, Set<Watcher>>();
  private readonly ended = new Set<ProcId>();
  private readonly merged = new WeakSet<Gathered>();

  constructor(
    private readonly runtime: PmiRuntime,
    private readonly vpidOf: (proc: ProcId) => Vpid,
  ) {}

  get(key: string): ByteText | undefined {
    return this.values.get(key);
  }

  set(key: string, value: ByteText): void {
    this.values.set(key, value);
    this.settle(key);
  }

  delete(key: string): void {
    this.values.delete(key);
  }

  /** Visible on this host at once, and to each of `readers` after a collective with `proc`. */
  put(proc: ProcId, key: string, value: ByteText, readers: Ranges = []): void {
    const writer = obtain(this.writers, proc, (): Writer => ({
      bytes: 0,
      sizes: new Map(),
      unsent: new Map(),
    }));
    const size = key.length + value.length + ENTRY_BYTES;
    const oldSize = writer.sizes.get(key);
    const total = writer.bytes + size - (oldSize ?? 0);
    if (total > MAX_STORED_BYTES)
      throw new ProtocolError(`more than ${MAX_STORED_BYTES >> 20} MiB of keys and values`);
    writer.bytes = total;
    writer.sizes.set(key, size);
    if (readers.length > 0) writer.unsent.set(key, { value, readers, replaces: oldSize !== undefined });
    this.set(key, value);
    for (const watcher of this.watchers.get(proc) ?? [])
      if (watcher.key === key && value.includes(watcher.part)) watcher.finish();
  }

  /** Waits until the key is put, by `owner` if one is named. Gives undefined if that one ends first. */
  await(key: string, owner: ProcId | undefined, reader: Reader): void {
    if (this.values.has(key) || (owner !== undefined && this.ended.has(owner))) return reader(this.get(key));
    const waiting = this.waiting.get(key);
    if (waiting) return void waiting.readers.push(reader);
    this.waiting.set(key, { owner, readers: [reader] });
    if (owner === undefined || this.vpidOf(owner) === this.runtime.vpid) return;
    this.runtime.trace.pmix?.(5, `fetching ${key} from ${this.runtime.hostName(this.vpidOf(owner))}`);
    this.runtime.fetch(this.vpidOf(owner), pack([key, String(owner)]), (reply) => {
      const [value] = unpack(reply);
      if (value !== undefined && !this.values.has(key)) this.values.set(key, value);
      this.settle(key);
    });
  }

  /** Reads a key on its owner's host, since the copy here may be old. */
  reread(key: string, owner: ProcId, wanted: Wanted, reader: Reader): void {
    const vpid = this.vpidOf(owner);
    if (vpid === this.runtime.vpid) return this.watch(key, owner, wanted, reader);
    const old = this.get(key);
    this.runtime.trace.pmix?.(5, `fetching ${key} again from ${this.runtime.hostName(vpid)}`);
    this.runtime.fetch(vpid, pack([key, String(owner), wanted.part, String(wanted.waitMs)]), (reply) => {
      const [value] = unpack(reply);
      // What a collective has brought meanwhile may be newer still.
      if (value !== undefined && this.get(key) === old) this.set(key, value);
      reader(value);
    });
  }

  serve(request: Uint8Array, reply: (bytes: Uint8Array) => void): void {
    const [key = '', owner, part, waitMs] = unpack(request);
    const reader: Reader = (value) => reply(pack(value === undefined ? [] : [value]));
    if (part === undefined) this.await(key, Number(owner), reader);
    else this.watch(key, Number(owner), { part, waitMs: Number(waitMs) }, reader);
  }

  hasEnded(proc: ProcId): boolean {
    return this.ended.has(proc);
  }

  procEnded(proc: ProcId): void {
    this.ended.add(proc);
    this.writers.delete(proc);
    for (const watcher of this.watchers.get(proc) ?? []) watcher.finish();
    this.watchers.delete(proc);
    for (const [key, { owner }] of this.waiting) if (owner === proc) this.settle(key);
  }

  /**
   * Joins a collective. With `collect`, the members' hosts get all that `proc` has put for them;
   * without it only what replaces an older value, and they fetch the rest as they need it.
   */
  exchange(proc: ProcId, collective: Collective, collect: boolean, done: (serial: number) => void): void {
    const entries: ByteText[] = [];
    const unsent = this.writers.get(proc)?.unsent;
    for (const [key, entry] of unsent ?? []) {
      const others = subtract(entry.readers, collective.members);
      const isNews = subtract(entry.readers, others).length > 0;
      if (!isNews || !(collect || entry.replaces)) continue;
      entries.push(key, entry.value);
      entry.readers = others;
      if (others.length === 0) unsent?.delete(key);
    }
    const data = entries.length > 0 ? pack([String(this.runtime.vpid), ...entries]) : null;
    this.runtime.join(proc, collective, data, (gathered) => {
      if (!this.merged.has(gathered)) this.merge(gathered);
      done(gathered.serial);
    });
  }

  private watch(key: string, owner: ProcId, { part, waitMs }: Wanted, reader: Reader): void {
    const value = this.get(key);
    if (value?.includes(part) || waitMs === 0 || this.ended.has(owner)) return reader(value);
    const watchers = obtain(this.watchers, owner, () => new Set<Watcher>());
    const finish = (): void => {
      cancelTimer();
      watchers.delete(watcher);
      reader(this.get(key));
    };
    const watcher = { key, part, finish };
    const cancelTimer = this.runtime.clock.after(waitMs, finish);
    watchers.add(watcher);
  }

  private merge(gathered: Gathered): void {
    this.merged.add(gathered);
    for (const part of gathered.parts) {
      const texts = unpack(part);
      // This host's own values are here already, and may since have been replaced.
      if (Number(texts[0]) === this.runtime.vpid) continue;
      for (let at = 1; at + 1 < texts.length; at += 2) this.set(defined(texts[at]), defined(texts[at + 1]));
    }
  }

  private settle(key: string): void {
    const waiting = this.waiting.get(key);
    this.waiting.delete(key);
    for (const reader of waiting?.readers ?? []) reader(this.get(key));
  }
}
