// Where the ranks' output is filed, and what becomes of the files that an earlier run left there.

import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { promisify } from 'node:util';
import { bytesOf, toByteText, type ByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { STREAMS, type OutputSource, type StreamName } from '../../core/output.ts';
import type { PresentOptions } from './options.ts';

/** Hidden, so that no pattern for this run's files matches it. */
const EARLIER_RUN = '.earlier-run';
/** Ranks are padded to the width of their world's size. */
const WORLD_SIZES = Array.from({ length: 8 }, (_, digits) => 10 ** digits);

const mkdir = promisify(fs.mkdir);
const rename = promisify(fs.rename);
const rmdir = promisify(fs.rmdir);

const paddedRank = ({ worldSize, rank }: OutputSource): string =>
  String(rank).padStart(String(worldSize).length, '0');

export function fillPattern(pattern: ByteText, source: OutputSource): ByteText {
  const { world, rank, host } = source;
  const fields = {
    r: rank,
    R: paddedRank(source),
    g: world,
    j: world + 1,
    h: toByteText(host).replace(/\/|^\./g, '_'),
    '%': '%',
  };
  return pattern.replace(/%([rRgjh%])/g, (_, key: keyof typeof fields) => String(fields[key]));
}

export function pathOf(
  { files, patterns }: PresentOptions,
  source: OutputSource,
  stream: StreamName,
): ByteText | undefined {
  const { world } = source;
  const padded = paddedRank(source);
  if (patterns) return patterns[stream] && fillPattern(patterns[stream], source);
  // Spawned worlds keep their number even under :nojobid, or they would overwrite the first.
  return (
    files && `${files.directory}${files.jobId || world > 0 ? `/${world + 1}` : ''}/rank.${padded}/${stream}`
  );
}

/** The files of a world's ranks, but for those that are named after a host. */
export function* pathsOfWorld(
  options: PresentOptions,
  world: number,
  worldSize: number,
): Generator<ByteText> {
  for (const stream of STREAMS.filter((name) => !options.patterns?.[name]?.includes('%h'))) {
    for (let rank = 0; rank < worldSize; rank++) {
      const path = pathOf(options, { world, worldSize, rank, host: '' }, stream);
      if (path !== undefined) yield path;
    }
  }
}

/** A run leaves a file for each rank from 0 and each world from 0, so the first gap ends the search. */
export async function findEarlierFiles(options: PresentOptions, files: Files): Promise<Set<ByteText>> {
  const found = new Set<ByteText>();
  for (let world = 0, countBefore = -1; found.size > countBefore; world++) {
    countBefore = found.size;
    for (const stream of STREAMS) {
      for (const worldSize of WORLD_SIZES) {
        for (let rank = 0; ; rank++) {
          const path = pathOf(options, { world, worldSize, rank, host: '' }, stream);
          if (path === undefined || found.has(path) || !(await files.stat(path))?.isFile()) break;
          found.add(path);
        }
      }
    }
  }
  return found;
}

/** Moves a file into EARLIER_RUN, and removes the directories that this leaves empty. Returns where it went. */
export async function setAside({ files }: PresentOptions, path: ByteText): Promise<ByteText> {
  const top = files?.directory ?? dirname(path);
  const target = `${top}/${EARLIER_RUN}/${files ? path.slice(top.length + 1) : basename(path)}`;
  await mkdir(bytesOf(dirname(target)), { recursive: true });
  await rename(bytesOf(path), bytesOf(target));
  for (let folder = dirname(path); folder.length > top.length; folder = dirname(folder))
    await rmdir(bytesOf(folder)).catch(() => {});
  return `${top}/${EARLIER_RUN}`;
}
