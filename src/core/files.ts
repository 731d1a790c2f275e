// Files that the user named. Any of them may be on a dead mount, so a call runs on Node's thread pool, and the
// path that is being waited for can be told. A trip to the pool costs ten times the call itself, so a call on a
// path that is known to be local is made at once.

import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { bytesOf, readable, type ByteText } from './byte-text.ts';
import { isLocalPath } from './local-paths.ts';
import { nodeClock } from './node-clock.ts';

/** A call that has taken this long is named in reports. */
const SLOW_MS = 200;
/** One call in this many goes to the pool all the same, so that a long task lets the event loop run. */
const CALLS_FOR_EACH_YIELD = 64;

type Soon<Result> = Result | Promise<Result>;

export interface FileCalls {
  access(path: Buffer, mode: number): Soon<void>;
  appendFile(path: Buffer, bytes: Uint8Array): Soon<void>;
  chmod(path: Buffer, mode: number): Soon<void>;
  close(fd: number): Soon<void>;
  lstat(path: Buffer): Soon<fs.Stats>;
  mkdir(path: Buffer, mode: number): Soon<unknown>;
  open(path: Buffer, flags: number): Soon<number>;
  /** Gives the number of bytes read. */
  read(fd: number, into: Buffer, position: number): Soon<number>;
  readdir(path: Buffer, encoding: 'latin1'): Soon<ByteText[]>;
  readFile(path: Buffer): Soon<Buffer>;
  realpath(path: Buffer, encoding: 'latin1'): Soon<ByteText>;
  stat(path: Buffer): Soon<fs.Stats>;
  /** Where it can, it gives undefined in place of an error that costs more than the call. */
  statIfAny(path: Buffer): Soon<fs.Stats | undefined>;
  statfs(path: Buffer): Soon<fs.StatsFs>;
  writeFile(path: Buffer, text: string): Soon<void>;
}

const readInPool = promisify(fs.read);

const IN_POOL: FileCalls = {
  access: promisify(fs.access),
  appendFile: promisify(fs.appendFile),
  chmod: promisify(fs.chmod),
  close: promisify(fs.close),
  lstat: promisify(fs.lstat),
  mkdir: promisify(fs.mkdir),
  open: promisify(fs.open),
  read: async (fd, into, position) => (await readInPool(fd, into, 0, into.length, position)).bytesRead,
  readdir: promisify(fs.readdir),
  readFile: promisify(fs.readFile),
  realpath: promisify<Buffer, BufferEncoding, string>(fs.realpath.native),
  stat: promisify(fs.stat),
  statIfAny: promisify(fs.stat),
  statfs: promisify(fs.statfs),
  writeFile: promisify(fs.writeFile),
};

const AT_ONCE: FileCalls = {
  access: fs.accessSync,
  appendFile: fs.appendFileSync,
  chmod: fs.chmodSync,
  close: fs.closeSync,
  lstat: fs.lstatSync,
  mkdir: fs.mkdirSync,
  open: fs.openSync,
  read: (fd, into, position) => fs.readSync(fd, into, 0, into.length, position),
  readdir: fs.readdirSync,
  readFile: fs.readFileSync,
  realpath: fs.realpathSync.native,
  stat: fs.statSync,
  statIfAny: (path) => fs.statSync(path, { throwIfNoEntry: false }),
  statfs: fs.statfsSync,
  writeFile: fs.writeFileSync,
};

/** Gives up to `length` bytes from `position`. */
export type ReadAt = (position: number, length: number) => Promise<Buffer>;

const orUndefined = (): undefined => undefined;

/** The calls of one task, such as starting one job's ranks. */
export class Files {
  private readonly pending = new Set<{ readonly path: ByteText; readonly since: number }>();
  private callCount = 0;

  /** The path of the oldest call that is slow to return. */
  get stuckOn(): string | undefined {
    const [oldest] = this.pending;
    return oldest && nodeClock.now() - oldest.since > SLOW_MS ? readable(oldest.path) : undefined;
  }

  /** For any other call on `path`. */
  async watch<Result>(path: ByteText, call: (path: Buffer) => Promise<Result>): Promise<Result> {
    const entry = { path, since: nodeClock.now() };
    this.pending.add(entry);
    try {
      return await call(bytesOf(path));
    } finally {
      this.pending.delete(entry);
    }
  }

  /** For a few short calls on `path`, or on what they make inside it. */
  async use<Result>(path: ByteText, work: (calls: FileCalls, path: Buffer) => Soon<Result>): Promise<Result> {
    this.callCount++;
    const mustYield = this.callCount % CALLS_FOR_EACH_YIELD === 0;
    if (!mustYield && isLocalPath(path)) return work(AT_ONCE, bytesOf(path));
    return this.watch(path, async (bytes) => work(IN_POOL, bytes));
  }

  /** Undefined for a path that we cannot see, for whatever reason. */
  stat(path: ByteText): Promise<fs.Stats | undefined> {
    return this.use(path, (calls, bytes) => calls.statIfAny(bytes)).catch(orUndefined);
  }

  mustStat(path: ByteText): Promise<fs.Stats> {
    return this.use(path, (calls, bytes) => calls.stat(bytes));
  }

  /** `mode` is of `fs.constants.X_OK` and its kin. */
  allows(path: ByteText, mode: number): Promise<boolean> {
    return this.use(path, (calls, bytes) => calls.access(bytes, mode)).then(
      () => true,
      () => false,
    );
  }

  realPath(path: ByteText): Promise<ByteText> {
    return this.use(path, (calls, bytes) => calls.realpath(bytes, 'latin1'));
  }

  list(path: ByteText): Promise<ByteText[]> {
    return this.use(path, (calls, bytes) => calls.readdir(bytes, 'latin1'));
  }

  readWhole(path: ByteText): Promise<Buffer> {
    return this.use(path, (calls, bytes) => calls.readFile(bytes));
  }

  /** Opens without waiting, since another user may have put a named pipe there. */
  withFile<Result>(path: ByteText, work: (readAt: ReadAt) => Promise<Result>): Promise<Result> {
    return this.use(path, async (calls, bytes) => {
      const fd = await calls.open(bytes, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
      const readAt: ReadAt = async (position, length) => {
        const buffer = Buffer.allocUnsafe(length);
        return buffer.subarray(0, await calls.read(fd, buffer, position));
      };
      try {
        return await work(readAt);
      } finally {
        Promise.resolve(calls.close(fd)).catch(orUndefined);
      }
    });
  }

  /** Up to `length` bytes. */
  readHead(path: ByteText, length: number): Promise<Buffer> {
    return this.withFile(path, (readAt) => readAt(0, length));
  }

  /** Empty unless it is a regular file. Throws if there is one that cannot be read. */
  async readIfRegular(path: ByteText): Promise<Buffer> {
    const stats = await this.stat(path);
    return stats?.isFile() ? this.readHead(path, stats.size) : Buffer.alloc(0);
  }
}
