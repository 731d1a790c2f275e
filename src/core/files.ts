// Files that the user named. Any of them may be on a dead mount, so every call runs on Node's thread pool,
// and the path that is being waited for can be told.

import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { bytesOf, readable, type ByteText } from './byte-text.ts';

/** A call that has taken this long is named in reports. */
const SLOW_MS = 200;

const access = promisify(fs.access);
const close = promisify(fs.close);
const open = promisify(fs.open);
const read = promisify(fs.read);
const readdir = promisify(fs.readdir);
const readFile = promisify(fs.readFile);
const stat = promisify(fs.stat);
const realpath = promisify<Buffer, BufferEncoding, string>(fs.realpath.native);

/** Gives up to `length` bytes from `position`. */
export type ReadAt = (position: number, length: number) => Promise<Buffer>;

const orUndefined = (): undefined => undefined;

/** The calls of one task, such as starting one job's ranks. */
export class Files {
  private readonly pending = new Set<{ readonly path: ByteText; readonly since: number }>();

  /** The path of the oldest call that is slow to return. */
  get stuckOn(): string | undefined {
    const [oldest] = this.pending;
    return oldest && process.uptime() * 1000 - oldest.since > SLOW_MS ? readable(oldest.path) : undefined;
  }

  /** For any other call on `path`. */
  async watch<Result>(path: ByteText, call: (path: Buffer) => Promise<Result>): Promise<Result> {
    const entry = { path, since: process.uptime() * 1000 };
    this.pending.add(entry);
    try {
      return await call(bytesOf(path));
    } finally {
      this.pending.delete(entry);
    }
  }

  /** Undefined for a path that we cannot see, for whatever reason. */
  stat(path: ByteText): Promise<fs.Stats | undefined> {
    return this.mustStat(path).catch(orUndefined);
  }

  mustStat(path: ByteText): Promise<fs.Stats> {
    return this.watch(path, (bytes) => stat(bytes));
  }

  /** `mode` is of `fs.constants.X_OK` and its kin. */
  allows(path: ByteText, mode: number): Promise<boolean> {
    return this.watch(path, (bytes) => access(bytes, mode)).then(
      () => true,
      () => false,
    );
  }

  realPath(path: ByteText): Promise<ByteText> {
    return this.watch(path, (bytes) => realpath(bytes, 'latin1'));
  }

  list(path: ByteText): Promise<ByteText[]> {
    return this.watch(path, (bytes) => readdir(bytes, 'latin1'));
  }

  readWhole(path: ByteText): Promise<Buffer> {
    return this.watch(path, (bytes) => readFile(bytes));
  }

  /** Opens without waiting, since another user may have put a named pipe there. */
  withFile<Result>(path: ByteText, use: (readAt: ReadAt) => Promise<Result>): Promise<Result> {
    return this.watch(path, async (bytes) => {
      const fd = await open(bytes, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
      const readAt: ReadAt = async (position, length) => {
        const { buffer, bytesRead } = await read(fd, Buffer.allocUnsafe(length), 0, length, position);
        return buffer.subarray(0, bytesRead);
      };
      try {
        return await use(readAt);
      } finally {
        close(fd).catch(orUndefined);
      }
    });
  }

  /** Empty unless it is a regular file. Throws if there is one that cannot be read. */
  async readIfRegular(path: ByteText): Promise<Buffer> {
    const stats = await this.stat(path);
    return stats?.isFile() ? this.withFile(path, (readAt) => readAt(0, stats.size)) : Buffer.alloc(0);
  }
}
