// Files every byte that the ranks write, whatever the screen shows of it.

import { mkdirSync } from 'node:fs';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { obtain } from '../../core/keyed.ts';
import { NEWLINE, type OutputSource, type StreamName } from '../../core/output.ts';
import { plural } from '../../core/phrases.ts';
import { systemReason } from '../../core/system-error.ts';
import { checkWritable, type FileWriter } from './file-writer.ts';
import { findEarlierFiles, pathOf, pathsOfWorld, setAside } from './files.ts';
import type { PresentOptions } from './options.ts';
import { createFormat, type Format } from './tags.ts';

/** For a command's start. */
export function createLogDirectory({ files }: PresentOptions): void {
  if (files) checkWritable(files.directory, (path) => mkdirSync(path, { recursive: true }));
}

export class LogFiles {
  private readonly logs = new Map<ByteText, { readonly format: Format; midLine: boolean }>();
  private readonly worldSizes = new Map<number, number>();

  constructor(
    private readonly options: PresentOptions,
    private readonly writer: FileWriter,
    private readonly notice: (text: string) => void,
  ) {}

  /** Announces a world, so that its ranks get their files even if none of them writes. */
  begin(world: number, worldSize: number): void {
    if (this.worldSizes.size === 0) this.writer.first(() => this.clearEarlierRun(worldSize));
    this.worldSizes.set(world, worldSize);
  }

  /** Returns whether the bytes are to be shown as well. */
  write(source: OutputSource, stream: StreamName, bytes: Uint8Array): boolean {
    const { options } = this;
    const path = pathOf(options, source, options.mergeStderr ? 'stdout' : stream);
    if (path === undefined || bytes.length === 0) return true;
    const log = obtain(this.logs, path, () => ({ format: createFormat(options), midLine: false }));
    this.writer.write(path, log.format(source, stream, bytes, log.midLine));
    log.midLine = bytes.at(-1) !== NEWLINE;
    return (options.patterns ?? options.files)?.copy ?? true;
  }

  /** A line of its own parts the attempts in each file. */
  restart(attempt: number): void {
    for (const [path, log] of this.logs) {
      const line = `mpirun: restart ${attempt} of the job begins here\n`;
      this.writer.write(path, Buffer.from(log.midLine ? `\n${line}` : line));
      log.midLine = false;
    }
  }

  close(): void {
    for (const [world, size] of this.worldSizes)
      for (const path of pathsOfWorld(this.options, world, size)) this.writer.touch(path);
  }

  /** This run's own files are emptied, and those of other ranks are moved out of the way. */
  private async clearEarlierRun(worldSize: number): Promise<void> {
    const { options, writer } = this;
    const others = await findEarlierFiles(options, writer.access);
    if (others.size === 0) return;
    for (const path of pathsOfWorld(options, 0, worldSize)) if (others.delete(path)) writer.touch(path);
    let place = '';
    try {
      for (const path of others) place = await writer.access.watch(path, () => setAside(options, path));
    } catch (error) {
      return this.notice(
        `the output files of an earlier run could not be moved away: ${systemReason(error)}`,
      );
    }
    if (place)
      this.notice(`moved ${plural(others.size, 'output file')} of an earlier run to ${readable(place)}`);
  }
}
