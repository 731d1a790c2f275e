// Writes files in order, off the event loop, keeping only a few of them open at a time.

import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { bytesOf, readable, type ByteText } from '../../core/byte-text.ts';
import { Files } from '../../core/files.ts';
import { mayBlock } from '../../core/front.ts';
import { obtain } from '../../core/keyed.ts';
import { systemReason } from '../../core/system-error.ts';
import { UserError } from '../../core/user-error.ts';
import { sizeOf, skipBytes } from '../../core/pieces.ts';

/** Far below any descriptor limit, which the links to daemons need too. */
const MOST_OPEN = 16;
/** The most pieces that one writev takes. */
const MOST_PIECES = 1024;

const close = promisify(fs.close);
const mkdir = promisify(fs.mkdir);
const open = promisify(fs.open);
const writev = promisify(fs.writev);

const cannotWrite = (path: ByteText, error: unknown): string =>
  `cannot write output to ${readable(path)}: ${systemReason(error)}`;

/** For a command's start, so that a bad path does not come to light only after the job has run. */
export function checkWritable(path: ByteText, create: (path: Buffer) => void): void {
  try {
    mayBlock(readable(path), () => create(bytesOf(path)));
  } catch (error) {
    throw new UserError(cannotWrite(path, error));
  }
}

export interface FileEvents {
  progressed(): void;
  /** Once for each file, whose further bytes are then dropped. */
  failed(reason: string): void;
}

export class FileWriter {
  readonly access = new Files();
  /** The bytes that have yet to be written, and those that never will be. */
  backlog = 0;
  dropped = 0;
  /** Grows with each call that returns. */
  steps = 0;
  isBusy = false;
  /** The path that did not answer, once we have given up on it. */
  abandonedAt?: string;
  private readonly chores: (() => Promise<void>)[] = [];
  private readonly waiting = new Map<ByteText, Uint8Array[]>();
  private readonly started = new Set<ByteText>();
  private readonly broken = new Set<ByteText>();
  private readonly directories = new Set<string>();
  /** Least recently used first. */
  private readonly descriptors = new Map<ByteText, number>();

  constructor(private readonly events: FileEvents) {}

  /** The first write to a path replaces what an earlier job left there. */
  write(path: ByteText, bytes: Uint8Array): void {
    if (this.abandonedAt !== undefined || this.broken.has(path)) {
      this.dropped += bytes.length;
      return;
    }
    obtain(this.waiting, path, () => []).push(bytes);
    this.backlog += bytes.length;
    this.wake();
  }

  /** Leaves an empty file, if nothing was written to it. */
  touch(path: ByteText): void {
    if (!this.started.has(path)) this.write(path, new Uint8Array());
  }

  /** Does something else to the files before any further write. */
  first(chore: () => Promise<void>): void {
    this.chores.push(chore);
    this.wake();
  }

  /** Call once nothing is waiting. A network file system may report a full disk only now. */
  closeAll(): void {
    for (const path of this.descriptors.keys()) this.first(() => this.shut(path));
  }

  /** Drops what is waiting, and all that follows. */
  abandon(): void {
    this.abandonedAt = this.access.stuckOn ?? 'the files';
    this.dropped += this.backlog;
    this.backlog = 0;
    this.isBusy = false;
    this.waiting.clear();
    this.events.progressed();
  }

  private wake(): void {
    if (this.isBusy || this.abandonedAt !== undefined) return;
    this.isBusy = true;
    // The writes of one turn of the event loop go together.
    queueMicrotask(() => void this.work());
  }

  private async work(): Promise<void> {
    while (this.abandonedAt === undefined && (this.chores.length > 0 || this.waiting.size > 0)) {
      await (this.chores.shift()?.() ?? this.writeNextFile());
      this.steps++;
      this.events.progressed();
    }
    this.isBusy = false;
    this.events.progressed();
  }

  private async writeNextFile(): Promise<void> {
    const [[path, all] = ['', []]] = this.waiting;
    let pieces = all;
    this.waiting.delete(path);
    await this.attempt(path, async () => {
      const fd = await this.descriptorOf(path);
      for (pieces = skipBytes(pieces, 0); pieces.length > 0 && this.abandonedAt === undefined;) {
        const { bytesWritten } = await writev(fd, pieces.slice(0, MOST_PIECES));
        pieces = skipBytes(pieces, bytesWritten);
        if (this.abandonedAt === undefined) this.backlog -= bytesWritten;
      }
    });
    if (this.abandonedAt !== undefined) return;
    this.backlog -= sizeOf(pieces);
    this.dropped += sizeOf(pieces);
  }

  private async attempt(path: ByteText, work: () => Promise<void>): Promise<void> {
    if (this.broken.has(path)) return;
    try {
      await this.access.watch(path, work);
    } catch (error) {
      this.broken.add(path);
      this.events.failed(cannotWrite(path, error));
    }
  }

  private async descriptorOf(path: ByteText): Promise<number> {
    const fd = this.descriptors.get(path) ?? (await this.openFile(path));
    this.descriptors.delete(path);
    this.descriptors.set(path, fd);
    return fd;
  }

  private async openFile(path: ByteText): Promise<number> {
    const [oldest] = this.descriptors.keys();
    if (oldest !== undefined && this.descriptors.size >= MOST_OPEN) await this.shut(oldest);
    const directory = dirname(path);
    if (!this.directories.has(directory)) await mkdir(bytesOf(directory), { recursive: true });
    this.directories.add(directory);
    const isNew = !this.started.has(path);
    this.started.add(path);
    return open(bytesOf(path), isNew ? 'w' : 'a');
  }

  private async shut(path: ByteText): Promise<void> {
    const fd = this.descriptors.get(path);
    this.descriptors.delete(path);
    if (fd !== undefined) await this.attempt(path, () => close(fd));
  }
}
