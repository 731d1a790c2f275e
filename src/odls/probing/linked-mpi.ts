// Finds the MPI library that a program is linked to, by reading its ELF headers as the loader would.

import { closeSync, constants, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf, type ByteText, type Environment } from '../../core/byte-text.ts';

const ELF64_LITTLE_ENDIAN = '\x7fELF\x02\x01';
const [PT_LOAD, PT_DYNAMIC] = [1, 2];
const [DT_NEEDED, DT_STRTAB, DT_RPATH, DT_RUNPATH] = [1, 5, 15, 29];
const [PROGRAM_HEADER_BYTES, DYNAMIC_ENTRY_BYTES] = [56, 16];
/** The most that is read at once: more than any sane header table, dynamic section or search path. */
const MAX_READ_BYTES = 16_384;

/** Also the Fortran and C++ bindings, which may be all that a program names. */
const MPI_LIBRARY = /^libmpi(ch)?(_\w+|fort|cxx)?\.so/;

interface Linking {
  readonly needed: ByteText[];
  readonly rpath: ByteText[];
  readonly runpath: ByteText[];
}

function readLinking(fd: number): Linking | undefined {
  function read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(Math.min(length, MAX_READ_BYTES));
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, position));
  }
  function records(table: Buffer, size: number): ((offset: number, width?: number) => number)[] {
    return Array.from(
      { length: Math.floor(table.length / size) },
      (_, index) =>
        (offset, width = 6) =>
          table.readUIntLE(index * size + offset, width),
    );
  }

  const header = read(0, 64);
  if (header.length < 64 || header.toString('latin1', 0, 6) !== ELF64_LITTLE_ENDIAN) return undefined;
  const table = read(header.readUIntLE(32, 6), header.readUInt16LE(56) * PROGRAM_HEADER_BYTES);
  const segments = records(table, PROGRAM_HEADER_BYTES).map((at) => ({
    type: at(0, 4),
    offset: at(8),
    address: at(16),
    size: at(32),
  }));
  const dynamic = segments.find(({ type }) => type === PT_DYNAMIC);
  const entries = dynamic ? records(read(dynamic.offset, dynamic.size), DYNAMIC_ENTRY_BYTES) : [];
  const valuesOf = (tag: number): number[] => entries.filter((at) => at(0) === tag).map((at) => at(8));
  const [strings = -1] = valuesOf(DT_STRTAB);
  const holder = segments.findLast(({ type, address }) => type === PT_LOAD && address <= strings);
  if (!holder) return undefined;
  const textsOf = (tag: number): ByteText[] =>
    valuesOf(tag).map((at) => {
      const bytes = read(strings - holder.address + holder.offset + at, MAX_READ_BYTES);
      return bytes.toString('latin1', 0, bytes.indexOf(0));
    });
  return { needed: textsOf(DT_NEEDED), rpath: textsOf(DT_RPATH), runpath: textsOf(DT_RUNPATH) };
}

function linkingOf(program: ByteText): Linking | undefined {
  const fd = openSync(bytesOf(program), constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    return readLinking(fd);
  } finally {
    closeSync(fd);
  }
}

const realPath = (path: ByteText): ByteText => realpathSync.native(bytesOf(path), 'latin1');

export interface LinkedMpi {
  /** Its real path. */
  readonly library: ByteText;
  /** All the libraries that the program names. */
  readonly needed: readonly ByteText[];
}

/** Undefined for a program that names no MPI library, or if we cannot tell which copy it gets. */
export function linkedMpi(program: ByteText, env: Environment): LinkedMpi | undefined {
  const linking = linkingOf(program);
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
  const origin = dirname(realPath(program));
  const found = directories
    .map((directory) => `${directory.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => origin) || '.'}/${name}`)
    .find((path) => existsSync(bytesOf(path)));
  return found ? { library: realPath(found), needed: linking.needed } : undefined;
}
