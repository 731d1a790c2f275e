// Finds the MPI library that a program is linked to, by reading its ELF headers as the loader would.

import { dirname } from 'node:path';
import type { ByteText, Environment } from '../../core/byte-text.ts';
import type { Dialect } from '../../core/dialect.ts';
import { findSegmentTable, recordsOf, segmentsIn, wordAt } from '../../core/elf.ts';
import type { Files, ReadAt } from '../../core/files.ts';
import { groupBy } from '../../core/keyed.ts';

const PT_LOAD = 1;
const PT_DYNAMIC = 2;
const DT_NEEDED = 1;
const DT_STRTAB = 5;
const DT_RPATH = 15;
const DT_RUNPATH = 29;
const DYNAMIC_ENTRY_BYTES = 16;
/** The most that is read at once: more than any sane header table, dynamic section or search path. */
const MAX_READ_BYTES = 16_384;

/** Also the Fortran and C++ bindings, which may be all that a program names. */
const MPI_LIBRARY = /^libmpi(ch)?(_\w+|fort|cxx)?\.so/;

interface Linking {
  readonly needed: ByteText[];
  readonly rpath: ByteText[];
  readonly runpath: ByteText[];
}

async function readLinking(readAt: ReadAt): Promise<Linking | undefined> {
  // Each read may be a trip to the thread pool, and most of what we need lies at the start.
  const head = await readAt(0, MAX_READ_BYTES);
  const read: ReadAt = async (position, length) =>
    position + length <= head.length
      ? head.subarray(position, position + length)
      : readAt(position, Math.min(length, MAX_READ_BYTES));

  const table = findSegmentTable(head);
  if (!table) return undefined;
  const segments = segmentsIn(await read(table.position, table.length));
  const dynamic = segments.find(({ type }) => type === PT_DYNAMIC);
  const entries = dynamic ? recordsOf(await read(dynamic.offset, dynamic.size), DYNAMIC_ENTRY_BYTES) : [];
  const byTag = groupBy(entries, (entry) => wordAt(entry, 0));
  const valuesOf = (tag: number): number[] => (byTag.get(tag) ?? []).map((entry) => wordAt(entry, 8));
  const [strings = -1] = valuesOf(DT_STRTAB);
  const holder = segments.findLast(({ type, address }) => type === PT_LOAD && address <= strings);
  if (!holder) return undefined;
  const stringsAt = strings - holder.address + holder.offset;
  async function textAt(offset: number): Promise<ByteText> {
    const at = stringsAt + offset;
    const bytes = head.includes(0, at) ? head.subarray(at) : await read(at, MAX_READ_BYTES);
    return bytes.toString('latin1', 0, bytes.indexOf(0));
  }
  const textsOf = (tag: number): Promise<ByteText[]> => Promise.all(valuesOf(tag).map(textAt));
  return {
    needed: await textsOf(DT_NEEDED),
    rpath: await textsOf(DT_RPATH),
    runpath: await textsOf(DT_RUNPATH),
  };
}

/** Its real path. Undefined for a program that names no MPI library, or if we cannot tell which copy it gets. */
export async function linkedMpi(
  program: ByteText,
  env: Environment,
  files: Files,
): Promise<ByteText | undefined> {
  const linking = await files.withFile(program, readLinking);
  const name = linking?.needed.find((needed) => MPI_LIBRARY.test(needed));
  if (!linking || !name || env.LD_PRELOAD) return undefined;
  const { rpath, runpath } = linking;
  const directories = [
    ...(runpath.length > 0 ? [] : rpath),
    ...(env.LD_LIBRARY_PATH ? [env.LD_LIBRARY_PATH] : []),
    ...runpath,
    // Where the loader's cache has them, in its usual order.
    `/usr/local/lib:/usr/lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu:/usr/lib64:/usr/lib`,
  ].flatMap((list) => list.split(':'));
  const origin = dirname(await files.realPath(program));
  for (const directory of directories) {
    const path = `${directory.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => origin) || '.'}/${name}`;
    if (await files.stat(path)) return files.realPath(path);
  }
  return undefined;
}

export const OPEN_MPI_LIBRARY = /\/libmpi(_\w+)?\.so\.[48]0[.\d]*$/;
/** MVAPICH and Intel MPI have these names too. */
const MPICH_LIBRARY = /\/libmpi(ch)?(fort|cxx)?\.so\.12[.\d]*$/;

export async function dialectOfLibrary(library: ByteText, files: Files): Promise<Dialect | undefined> {
  if (OPEN_MPI_LIBRARY.test(library)) return 'openmpi';
  if (!MPICH_LIBRARY.test(library)) return undefined;
  // Only Intel MPI comes with this one. Its libmpi may be in a folder below, such as `release`.
  for (const folder of [dirname(library), dirname(dirname(library))])
    if (await files.stat(`${folder}/libmpi_ilp64.so`)) return 'intel';
  return 'hydra';
}
