// The files of each payload: which they are, and their bytes.

import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import type { Payload, PayloadFile } from '../../core/payload.ts';
import type { Build } from '../build.ts';
import { OWN_BINARY, readRuntimeImage } from './runtime-image.ts';

/** What reports call each kind. */
export const LABELS = { daemon: 'the daemon', runtime: 'Node.js' };
const CHUNK_BYTES = 1 << 19;

/** The other commands, and what only they or the build load. */
const NOT_FOR_DAEMONS = /^(mpirun|orte-\w+|log|hwloc-xml|snapshot)\./;
/** See scripts/build-snapshots.js. */
const SNAPSHOT_FILES = ['orted.blob', 'fits.sh', 'cpu'];

/** Each chunk overwrites the last, which spares the garbage collector. */
export async function* readChunks(path: string, size: number): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
  const file = await open(path);
  try {
    for (let left = size; left > 0;) {
      const { bytesRead } = await file.read(buffer, 0, Math.min(left, buffer.length));
      if (bytesRead === 0) throw new Error(`${path} has become shorter`);
      left -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

async function hashOf(path: string, size: number): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of readChunks(path, size)) hash.update(chunk);
  return hash.digest('hex');
}

async function describeFile(path: string, known?: string): Promise<PayloadFile> {
  const { size } = statSync(path);
  return { name: basename(path), path, size, sha256: known ?? (await hashOf(path, size)) };
}

/** The paths of the daemon's start-up snapshot, if there is one that our own Node.js made. */
export function findSnapshot(payloadDir: string): string[] {
  const made = `${payloadDir}/snapshot`;
  const paths = SNAPSHOT_FILES.map((name) => `${made}/${name}`);
  const [node, time] = ['node', 'node-time'].map((name) =>
    statSync(`${made}/${name}`, { throwIfNoEntry: false }),
  );
  const { ino, mtimeMs } = statSync(OWN_BINARY);
  const isOurs = node?.ino === ino && time?.mtimeMs === mtimeMs;
  return isOurs && paths.every(existsSync) ? paths : [];
}

/** build.json goes too, so that the daemon can send itself on. */
export async function daemonPayload(
  entry: string,
  payloadDir: string,
  { files }: Build,
  morePaths: readonly string[] = [],
): Promise<Payload> {
  const names = [...Object.keys(files), 'build.json'].filter((name) => !NOT_FOR_DAEMONS.test(name));
  const described = [
    ...names.map((name) => describeFile(`${payloadDir}/${name}`, files[name])),
    ...morePaths.map((path) => describeFile(path)),
  ];
  return { kind: 'daemon', entry, files: await Promise.all(described) };
}

export async function runtimePayload(entry: string): Promise<Payload> {
  const { size } = readRuntimeImage();
  const sha256 = await hashOf(OWN_BINARY, size);
  return { kind: 'runtime', entry, files: [{ name: 'node', path: OWN_BINARY, size, sha256 }] };
}

/** The same payload, as the host that keeps it in `directory` would send it. */
export function keptIn(directory: string, payload: Payload): Payload {
  return { ...payload, files: payload.files.map((file) => ({ ...file, path: `${directory}/${file.name}` })) };
}
