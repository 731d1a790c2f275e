// MPI's matching rules: a message takes the earliest receive that fits it, and a receive the earliest
// message. Each step takes constant time, however many are waiting.

import { ANY_SOURCE, ANY_TAG, type Receive } from './requests.ts';

interface Entry<Item> {
  readonly item: Item;
  readonly source: number;
  readonly tag: number;
  previous: Entry<Item>;
  next: Entry<Item>;
}

/** A queue for each source and tag, as a ring of which the maps hold the oldest entry. */
class Queues<Item> {
  private readonly bySource = new Map<number, Map<number, Entry<Item>>>();

  first(source: number, tag: number): Entry<Item> | undefined {
    return this.bySource.get(source)?.get(tag);
  }

  add(source: number, tag: number, item: Item): Entry<Item> {
    let byTag = this.bySource.get(source);
    if (!byTag) {
      byTag = new Map<number, Entry<Item>>();
      this.bySource.set(source, byTag);
    }
    const first = byTag.get(tag);
    const entry = { item, source, tag, previous: first?.previous, next: first } as Entry<Item>;
    if (first) first.previous = first.previous.next = entry;
    else {
      entry.previous = entry;
      entry.next = entry;
      byTag.set(tag, entry);
    }
    return entry;
  }

  remove(entry: Entry<Item>): void {
    const byTag = this.bySource.get(entry.source)!;
    if (entry.next === entry) return void byTag.delete(entry.tag);
    entry.previous.next = entry.next;
    entry.next.previous = entry.previous;
    if (byTag.get(entry.tag) === entry) byTag.set(entry.tag, entry.next);
  }
}

/** Every source and tag that a receive could give to match a message. */
function patternsOf(source: number, tag: number): [number, number][] {
  if (tag < 0) return [[source, tag]];
  return [
    [source, tag],
    [ANY_SOURCE, tag],
    [source, ANY_TAG],
    [ANY_SOURCE, ANY_TAG],
  ];
}

export class PostedReceives {
  private readonly queues = new Queues<Receive>();
  private queued = 0;
  /** Mostly there is just one, and it never enters the queues. */
  private newest: Receive | undefined = undefined;
  private serial = 0;

  add(receive: Receive): void {
    const { newest } = this;
    if (newest !== undefined) {
      newest.serial = this.serial++;
      this.queues.add(newest.source, newest.tag, newest);
      this.queued++;
    }
    this.newest = receive;
  }

  take(source: number, tag: number): Receive | undefined {
    const queued = this.queued > 0 ? this.takeQueued(source, tag) : undefined;
    const { newest } = this;
    if (queued !== undefined || newest === undefined) return queued;
    if (newest.source !== source && newest.source !== ANY_SOURCE) return undefined;
    if (newest.tag !== tag && (newest.tag !== ANY_TAG || tag < 0)) return undefined;
    this.newest = undefined;
    return newest;
  }

  private takeQueued(source: number, tag: number): Receive | undefined {
    let earliest: Entry<Receive> | undefined;
    for (const pattern of patternsOf(source, tag)) {
      const entry = this.queues.first(...pattern);
      if (entry && (!earliest || entry.item.serial < earliest.item.serial)) earliest = entry;
    }
    if (!earliest) return undefined;
    this.queues.remove(earliest);
    this.queued--;
    return earliest.item;
  }
}

interface Filed<Message> {
  readonly message: Message;
  entries: Entry<Filed<Message>>[];
}

export class UnexpectedMessages<Message> {
  private readonly queues = new Queues<Filed<Message>>();
  private count = 0;

  add(source: number, tag: number, message: Message): void {
    const filed: Filed<Message> = { message, entries: [] };
    filed.entries = patternsOf(source, tag).map((pattern) => this.queues.add(...pattern, filed));
    this.count++;
  }

  has(source: number, tag: number): boolean {
    return this.queues.first(source, tag) !== undefined;
  }

  take(source: number, tag: number): Message | undefined {
    const filed = this.count > 0 ? this.queues.first(source, tag)?.item : undefined;
    if (filed === undefined) return undefined;
    for (const entry of filed.entries) this.queues.remove(entry);
    this.count--;
    return filed.message;
  }
}
