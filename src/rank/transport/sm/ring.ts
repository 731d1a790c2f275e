// A one-way queue of frames in memory that one writer and one reader share.
//
// A frame takes a slot of one cache line, with a serial number that makes it visible. A short payload lies
// in the slot, so it costs the reader one cache miss; a longer one goes round a separate data area.

import { copyBytes } from '../../bytes.ts';
import type { Endpoint } from '../transport.ts';

const LINE = 64;
const WORDS = LINE / 4;
const SLOTS = 128;
/** The reader gives slots back in batches, so that a writer who waits for them does not slow it down. */
const BATCH = 16;

// Indices of 32-bit words. What one side writes often has a line to itself.
const SLOTS_READ = 0;
const DATA_READ = 1;
const READER_SLEEPS = 2 * WORDS;
const WRITER_WAITS = 2 * WORDS + 1;
const FIRST_SLOT = 4 * WORDS;
const SERIAL = 0;
const KIND = 1;
const WORD = 2;
const LENGTH = 3;

const INLINE_AT = 16;
const INLINE_LIMIT = LINE - INLINE_AT;
const DATA_AT = FIRST_SLOT * 4 + SLOTS * LINE;
/** Counters wrap here, where they are still small integers to V8. */
const WRAP = 2 ** 30 - 1;

/** `dataSize` is a power of two; a payload may take up to half of it. */
export const ringSize = (dataSize: number): number => DATA_AT + dataSize;

class RingEnd {
  protected readonly words: Int32Array;
  protected readonly bytes: Uint8Array;
  readonly dataSize: number;
  protected slots = 0;
  protected data = 0;

  /** `wakePeer` is called only if the other end has asked for it. */
  constructor(
    memory: ArrayBufferLike,
    protected readonly wakePeer: () => void,
  ) {
    this.words = new Int32Array(memory);
    this.bytes = new Uint8Array(memory);
    this.dataSize = memory.byteLength - DATA_AT;
  }

  protected get slot(): number {
    return FIRST_SLOT + (this.slots & (SLOTS - 1)) * WORDS;
  }

  /** Where the data counter stands after a payload. One that would cross the end starts at the beginning. */
  protected dataAfter(length: number): number {
    const rest = this.dataSize - (this.data & (this.dataSize - 1));
    return (this.data + (length > rest ? rest : 0) + wholeLines(length)) & WRAP;
  }

  /** Where the payload lies that has just moved the data counter. */
  protected payloadAt(length: number): number {
    return DATA_AT + ((this.data - wholeLines(length)) & (this.dataSize - 1));
  }

  protected wakeIf(flag: number): void {
    if (Atomics.load(this.words, flag) !== 0 && Atomics.exchange(this.words, flag, 0) !== 0) this.wakePeer();
  }
}

const wholeLines = (length: number): number => (length + LINE - 1) & -LINE;

export class RingWriter extends RingEnd {
  // The reader's counters as last seen. They are fetched only when the ring looks full.
  private slotsRead = 0;
  private dataRead = 0;

  write(kind: number, word: number, from: Uint8Array, start: number, length: number): boolean {
    const { words, slot } = this;
    const data = length > INLINE_LIMIT ? this.dataAfter(length) : this.data;
    if (!this.fits(data) && !(this.readerMoved() && this.fits(data))) return false;
    this.data = data;
    copyBytes(
      from,
      start,
      length,
      this.bytes,
      length > INLINE_LIMIT ? this.payloadAt(length) : slot * 4 + INLINE_AT,
    );
    words[slot + KIND] = kind;
    words[slot + WORD] = word;
    words[slot + LENGTH] = length;
    this.slots = (this.slots + 1) & WRAP;
    Atomics.store(words, slot + SERIAL, this.slots);
    this.wakeIf(READER_SLEEPS);
    return true;
  }

  /** Whether the reader has given anything back since the last look. */
  readerMoved(): boolean {
    const slotsRead = Atomics.load(this.words, SLOTS_READ);
    if (slotsRead === this.slotsRead) return false;
    this.slotsRead = slotsRead;
    this.dataRead = Atomics.load(this.words, DATA_READ);
    return true;
  }

  askForWakeUp(): void {
    Atomics.store(this.words, WRITER_WAITS, 1);
  }

  private fits(data: number): boolean {
    return ((this.slots - this.slotsRead) & WRAP) < SLOTS && ((data - this.dataRead) & WRAP) <= this.dataSize;
  }
}

export class RingReader extends RingEnd {
  /** Delivers one frame, if there is one. */
  read(endpoint: Endpoint): boolean {
    const { words, slot } = this;
    const serial = (this.slots + 1) & WRAP;
    if (Atomics.load(words, slot + SERIAL) !== serial) return false;
    const length = words[slot + LENGTH]!;
    let at = slot * 4 + INLINE_AT;
    if (length > INLINE_LIMIT) {
      this.data = this.dataAfter(length);
      at = this.payloadAt(length);
    }
    endpoint.frame(words[slot + KIND]!, words[slot + WORD]!, this.bytes, at, length);
    this.slots = serial;
    if (length > INLINE_LIMIT || serial % BATCH === 0) this.giveBack();
    return true;
  }

  askForWakeUp(): void {
    Atomics.store(this.words, READER_SLEEPS, 1);
  }

  private giveBack(): void {
    Atomics.store(this.words, DATA_READ, this.data);
    Atomics.store(this.words, SLOTS_READ, this.slots);
    this.wakeIf(WRITER_WAITS);
  }
}
