// What a host may have to be sent: the daemon's files, or our own Node.js.

import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import type { Build } from '../build.ts';
import { DAEMON_PREFIX, runtimeEntry } from './cache-layout.ts';

export interface PayloadFile {
  readonly name: string;
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
}

export interface Payload {
  /** Its directory in the cache. */
  readonly entry: string;
  readonly files: readonly PayloadFile[];
}

async function describeFile(name: string, path: string, known?: string): Promise<PayloadFile> {
  const hash = createHash('sha256');
  if (!known) for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  return { name, path, size: statSync(path).size, sha256: known ?? hash.digest('hex') };
}

/** build.json goes too, so that the daemon can send itself on. */
export async function daemonPayload(payloadDir: string, { id, files }: Build): Promise<Payload> {
  const names = [...Object.keys(files), 'build.json'];
  const described = names.map((name) => describeFile(name, `${payloadDir}/${name}`, files[name]));
  return { entry: DAEMON_PREFIX + id, files: await Promise.all(described) };
}

export async function runtimePayload(nodePath: string): Promise<Payload> {
  return { entry: runtimeEntry(), files: [await describeFile('node', nodePath)] };
}
