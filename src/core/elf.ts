// The parts of an ELF file that tell the loader what to load. Only the 64-bit, little-endian kind is read.

const MAGIC = '\x7fELF\x02\x01';
const FILE_HEADER_BYTES = 64;
const PROGRAM_HEADER_BYTES = 56;

export interface Segment {
  readonly type: number;
  readonly offset: number;
  readonly address: number;
  /** In the file. */
  readonly size: number;
}

export function recordsOf(table: Buffer, size: number): DataView[] {
  const length = Math.floor(table.length / size);
  return Array.from(
    { length },
    (_, index) => new DataView(table.buffer, table.byteOffset + index * size, size),
  );
}

export const wordAt = (record: DataView, offset: number): number => Number(record.getBigUint64(offset, true));

/** Where the table of segments is in a file that starts with `head`. Undefined for a file of another kind. */
export function findSegmentTable(head: Buffer): { position: number; length: number } | undefined {
  if (head.length < FILE_HEADER_BYTES || head.toString('latin1', 0, MAGIC.length) !== MAGIC) return undefined;
  return { position: head.readUIntLE(32, 6), length: head.readUInt16LE(56) * PROGRAM_HEADER_BYTES };
}

export function segmentsIn(table: Buffer): Segment[] {
  return recordsOf(table, PROGRAM_HEADER_BYTES).map((record) => ({
    type: record.getUint32(0, true),
    offset: wordAt(record, 8),
    address: wordAt(record, 16),
    size: wordAt(record, 32),
  }));
}
