// Turns what the ranks write into what mpirun prints and files: tags, times, JSON, the filter and merging.

import type { ByteText } from '../../core/byte-text.ts';
import { obtain } from '../../core/keyed.ts';
import type { OutputSource, StreamName } from '../../core/output.ts';
import { contains } from '../../core/ranges.ts';
import { makeDirectory, OutputFiles, pathOf } from './files.ts';
import { JsonLines } from './json.ts';
import type { PresentOptions } from './options.ts';
import { createTagger, type Format } from './tags.ts';

export interface Presenter {
  /** Announces a world, so that its ranks get their files even if none of them writes. */
  begin(world: number, worldSize: number): void;
  write(source: OutputSource, stream: StreamName, bytes: Uint8Array): void;
  close(): void;
}

type Emit = (stream: StreamName, bytes: Uint8Array) => void;

const STREAMS = ['stdout', 'stderr'] as const;

function createFormat(options: PresentOptions): Format {
  return options.tag === 'none' && !options.timestamp
    ? (_source, _stream, bytes) => bytes
    : createTagger(options);
}

function createTerminal(options: PresentOptions, emit: Emit): Omit<Presenter, 'begin'> {
  const json = options.json ? new JsonLines(options.timestamp) : undefined;
  const formats = { stdout: createFormat(options), stderr: createFormat(options) };
  const emitAny: Emit = (stream, bytes) => void (bytes.length > 0 && emit(stream, bytes));
  return {
    write(source, stream, bytes) {
      if (options.ranks && (source.world > 0 || !contains(options.ranks, source.rank))) return;
      const target = options.mergeStderr ? 'stdout' : stream;
      if (json) emitAny('stdout', json.format(source, stream, bytes));
      else emit(target, formats[target](source, stream, bytes));
    },
    close: () => json && emitAny('stdout', json.finish()),
  };
}

export function createPresenter(options: PresentOptions, emit: Emit): Presenter {
  const terminal = createTerminal(options, emit);
  const files = new OutputFiles();
  const formats = new Map<ByteText, Format>();
  const worldSizes = new Map<number, number>();
  const copy = (options.patterns ?? options.files)?.copy;
  if (options.files) makeDirectory(options.files.directory);

  return {
    begin: (world, worldSize) => void worldSizes.set(world, worldSize),
    write(source, stream, bytes) {
      if (bytes.length === 0) return;
      const path =
        copy === undefined ? undefined : pathOf(options, source, options.mergeStderr ? 'stdout' : stream);
      if (path !== undefined) {
        worldSizes.set(source.world, source.worldSize);
        files.write(path, obtain(formats, path, () => createFormat(options))(source, stream, bytes));
      }
      if (path === undefined || copy) terminal.write(source, stream, bytes);
    },
    close() {
      terminal.close();
      // A silent rank gets empty files, so that an earlier job's output is not taken for its own.
      for (const [world, worldSize] of copy === undefined ? [] : worldSizes) {
        for (const stream of STREAMS) {
          if (options.patterns?.[stream]?.includes('%h')) continue;
          for (let rank = 0; rank < worldSize; rank++) {
            const path = pathOf(options, { world, worldSize, rank, host: '' }, stream);
            if (path !== undefined) files.touch(path);
          }
        }
      }
      files.close();
    },
  };
}
