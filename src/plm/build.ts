// What the build recorded about the files that a daemon is made of.

import { readFileSync } from 'node:fs';

export interface Build {
  /** The hash of them all. */
  readonly id: string;
  /** As `uname -m` prints it. */
  readonly arch: string;
  /** The version of Node.js that its code caches fit. */
  readonly node: string;
  /** SHA-256 by file name. */
  readonly files: Readonly<Record<string, string>>;
}

export function readBuild(payloadDir: string): Build {
  return JSON.parse(readFileSync(`${payloadDir}/build.json`, 'utf8')) as Build;
}
