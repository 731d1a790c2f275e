// Writes the ranks' output to files, keeping only a few of them open at a time.

import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf, readable, toByteText, type ByteText } from '../../core/byte-text.ts';
import type { OutputSource, StreamName } from '../../core/output.ts';
import { systemReason } from '../../core/system-error.ts';
import { UserError } from '../../core/user-error.ts';
import type { PresentOptions } from './options.ts';

/** Far below any descriptor limit, which the links to daemons need too. */
const MOST_OPEN = 32;

export function pathOf(
  { files, patterns }: PresentOptions,
  source: OutputSource,
  stream: StreamName,
): ByteText | undefined {
  const { world, worldSize, rank, host } = source;
  const padded = String(rank).padStart(String(worldSize).length, '0');
  if (patterns) {
    const fields = {
      r: rank,
      R: padded,
      g: world,
      j: world + 1,
      h: toByteText(host).replace(/\/|^\./g, '_'),
      '%': '%',
    };
    return patterns[stream]?.replace(/%([rRgjh%])/g, (_, key: keyof typeof fields) => String(fields[key]));
  }
  // Spawned worlds keep their number even under :nojobid, or they would overwrite the first.
  return (
    files && `${files.directory}${files.jobId || world > 0 ? `/${world + 1}` : ''}/rank.${padded}/${stream}`
  );
}

function attempt(path: ByteText, work: () => void): void {
  try {
    work();
  } catch (error) {
    throw new UserError(`cannot write output to ${readable(path)}: ${systemReason(error)}`);
  }
}

export function makeDirectory(path: ByteText): void {
  attempt(path, () => mkdirSync(bytesOf(path), { recursive: true }));
}

export class OutputFiles {
  private readonly started = new Set<ByteText>();
  /** Least recently used first. */
  private readonly open = new Map<ByteText, number>();

  /** The first write to a path replaces what an earlier job left there. */
  write(path: ByteText, bytes: Uint8Array): void {
    const isNew = !this.started.has(path);
    if (isNew) makeDirectory(dirname(path));
    if (!this.open.has(path) && this.open.size >= MOST_OPEN) this.shut(this.open.keys().next().value!);
    attempt(path, () => {
      const descriptor = this.open.get(path) ?? openSync(bytesOf(path), isNew ? 'w' : 'a');
      this.started.add(path);
      this.open.delete(path);
      this.open.set(path, descriptor);
      writeFileSync(descriptor, bytes);
    });
  }

  /** Leaves an empty file, if nothing was written to it. */
  touch(path: ByteText): void {
    if (!this.started.has(path)) this.write(path, new Uint8Array());
  }

  private shut(path: ByteText): void {
    const descriptor = this.open.get(path)!;
    this.open.delete(path);
    attempt(path, () => closeSync(descriptor));
  }

  close(): void {
    for (const path of this.open.keys()) this.shut(path);
  }
}
