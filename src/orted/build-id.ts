import { readFileSync } from 'node:fs';

/** The content hash of the files that a daemon is made of. */
export function readBuildId(payloadDir: string): string {
  return (JSON.parse(readFileSync(`${payloadDir}/build.json`, 'utf8')) as { id: string }).id;
}
