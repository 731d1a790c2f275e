// Reads the files that are to be preloaded, on mpirun's host. No file stays open between pieces.

import { readable, type ByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { searchProgram } from '../../core/path-search.ts';
import type { Piece, PreloadItem } from '../../core/preload.ts';
import { systemReason } from '../../core/system-error.ts';
import { UserError } from '../../core/user-error.ts';

/** With its message's other fields, it fits in one frame. */
const PIECE_BYTES = 248 * 1024;
const MOST_ENTRIES = 100_000;
const NO_BYTES = new Uint8Array(0);

interface Entry {
  readonly kind: Piece['kind'];
  readonly path: ByteText;
  readonly size: number;
  /** Its device and inode. */
  readonly id: string;
}

const cannotPreload = (path: ByteText, why: string): UserError =>
  new UserError(`cannot preload ${readable(path)}: ${why}`);

/** What is to be sent, by name. A directory comes before what is in it. */
class Listing {
  readonly entries = new Map<ByteText, Entry>();

  constructor(private readonly files: Files) {}

  async addItem(item: PreloadItem): Promise<void> {
    const steps = item.name.split('/');
    for (let depth = 1; depth < steps.length; depth++)
      this.record(steps.slice(0, depth).join('/'), { kind: 'directory', path: item.path, size: 0, id: '' });
    await this.add(item.name, await this.locate(item), []);
  }

  private async locate({ path, cwd, folders }: PreloadItem): Promise<ByteText> {
    if (!folders) return path.startsWith('/') ? path : `${cwd}/${path}`;
    const found = await searchProgram(path, folders, cwd, this.files);
    if (found.path === undefined)
      throw cannotPreload(path, found.unusable ?? 'it was not found on this host');
    return found.path;
  }

  /** Links are followed, since what they point to may be missing on the other hosts too. */
  private async add(name: ByteText, path: ByteText, above: readonly string[]): Promise<void> {
    const refuse = (error: unknown): never => {
      throw cannotPreload(path, systemReason(error));
    };
    const stats = await this.files.mustStat(path).catch(refuse);
    const id = `${stats.dev} ${stats.ino}`;
    if (stats.isFile())
      return this.record(name, {
        kind: stats.mode & 0o111 ? 'executable' : 'file',
        path,
        size: stats.size,
        id,
      });
    if (!stats.isDirectory()) throw cannotPreload(path, 'it is neither a file nor a directory');
    if (above.includes(id)) throw cannotPreload(path, 'it is a link to a directory that holds it');
    if (name !== '.') this.record(name, { kind: 'directory', path, size: 0, id });
    for (const child of await this.files.list(path).catch(refuse))
      await this.add(name === '.' ? child : `${name}/${child}`, `${path}/${child}`, [...above, id]);
  }

  private record(name: ByteText, entry: Entry): void {
    const earlier = this.entries.get(name) ?? entry;
    const areDirectories = earlier.kind === 'directory' && entry.kind === 'directory';
    if (earlier.id !== entry.id && !areDirectories)
      throw cannotPreload(entry.path, `${readable(earlier.path)} is to be sent as ${readable(name)} too`);
    this.entries.set(name, earlier);
    if (this.entries.size > MOST_ENTRIES)
      throw new UserError(`cannot preload more than ${MOST_ENTRIES} files; pack them into an archive`);
  }
}

async function readPart({ path, size }: Entry, position: number, files: Files): Promise<Uint8Array> {
  const length = Math.min(PIECE_BYTES, size - position);
  const bytes = await files
    .withFile(path, (readAt) => readAt(position, length))
    .catch((error: unknown) => {
      throw cannotPreload(path, systemReason(error));
    });
  if (bytes.length < length) throw cannotPreload(path, 'it got shorter while it was being sent');
  return bytes;
}

/** Throws a UserError for what cannot be sent. Every name is checked before the first piece. */
export async function* readPieces(items: readonly PreloadItem[], files: Files): AsyncGenerator<Piece, void> {
  const listing = new Listing(files);
  for (const item of items) await listing.addItem(item);
  for (const [name, entry] of listing.entries) {
    const { kind, size } = entry;
    for (let position = 0; position === 0 || position < size; position += PIECE_BYTES) {
      const bytes = kind === 'directory' ? NO_BYTES : await readPart(entry, position, files);
      yield { name, kind, position, bytes };
    }
  }
}
