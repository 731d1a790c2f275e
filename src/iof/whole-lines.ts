// Holds back the unfinished line of each stream, so that lines of different ranks never mix.

import { defined } from '../core/assert.ts';
import type { ProcId } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { obtain } from '../core/keyed.ts';
import { NEWLINE, type StreamName } from '../core/output.ts';
import { every } from '../core/timers.ts';
import type { OutputChunk } from '../wire/messages.ts';

const TICK_MS = 100;
/** A prompt shows after this many ticks of silence. */
const IDLE_TICKS = 5;
/** A row of dots shows after this many, though it keeps growing. */
const AGE_TICKS = 30;
/** Past this, on one host, the line that was just added to goes out in pieces. */
const HELD_BYTES_LIMIT = 16 * 1024 * 1024;
const CARRIAGE_RETURN = 13;

interface Unfinished {
  readonly proc: ProcId;
  readonly stream: StreamName;
  readonly parts: Uint8Array[];
  idle: number;
  age: number;
  /** It redraws itself, as a progress bar does. */
  redraws: boolean;
}

const keyOf = (proc: ProcId, stream: StreamName): number => proc * 2 + (stream === 'stdout' ? 0 : 1);

export class WholeLines {
  private readonly unfinished = new Map<number, Unfinished>();
  private heldBytes = 0;
  private stopTicking?: Cancel;

  /** While `blocked`, we are not reading, so a stream's silence says nothing about its writer. */
  constructor(
    private readonly clock: Clock,
    private readonly emit: (chunk: OutputChunk) => void,
    private readonly blocked: () => boolean,
  ) {}

  write(proc: ProcId, stream: StreamName, bytes: Uint8Array): void {
    const key = keyOf(proc, stream);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    // Only the line that was begun earlier needs joining, and so copying.
    const joined = this.unfinished.has(key) ? bytes.indexOf(NEWLINE) + 1 : 0;
    if (joined > 0) this.release(proc, stream, bytes.subarray(0, joined));
    if (end > joined) this.emit([proc, stream, bytes.subarray(joined, end)]);
    if (end === bytes.length) return;

    const line = obtain(this.unfinished, key, (): Unfinished => ({
      proc,
      stream,
      parts: [],
      idle: 0,
      age: 0,
      redraws: false,
    }));
    // A copy, so that a few bytes do not keep a whole read buffer alive.
    const tail = Buffer.from(bytes.subarray(end));
    line.parts.push(tail);
    line.idle = 0;
    // One at the very end may be the first half of a CRLF.
    line.redraws ||= tail.subarray(0, -1).includes(CARRIAGE_RETURN);
    this.heldBytes += tail.length;
    if (this.heldBytes > HELD_BYTES_LIMIT) this.release(proc, stream);
    else this.stopTicking ??= every(this.clock, TICK_MS, () => this.tick());
  }

  /** Sends on what the stream holds, followed by `ending`. */
  release(proc: ProcId, stream: StreamName, ending?: Uint8Array): void {
    const parts = this.unfinished.get(keyOf(proc, stream))?.parts ?? [];
    this.unfinished.delete(keyOf(proc, stream));
    for (const part of parts) this.heldBytes -= part.length;
    if (ending) parts.push(ending);
    if (parts.length > 0)
      this.emit([proc, stream, parts.length === 1 ? defined(parts[0]) : Buffer.concat(parts)]);
  }

  releaseAll(): void {
    for (const { proc, stream } of this.unfinished.values()) this.release(proc, stream);
    this.stopTicking?.();
    this.stopTicking = undefined;
  }

  private tick(): void {
    if (this.unfinished.size === 0) return this.releaseAll();
    if (this.blocked()) return;
    for (const line of this.unfinished.values()) {
      line.idle++;
      line.age++;
      if (line.redraws || line.idle >= IDLE_TICKS || line.age >= AGE_TICKS)
        this.release(line.proc, line.stream);
    }
  }
}
