// Where a host keeps the daemons and runtimes that were sent to it, for the remote shell and for orte-clean.

import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Variables } from '../settings.ts';

export const DAEMON_PREFIX = 'daemon-';
export const RUNTIME_PREFIX = 'node-';
export const INCOMING_PREFIX = 'incoming.';

export function runtimeEntry(): string {
  return `${RUNTIME_PREFIX}${process.version}-${process.arch}`;
}

/** In order of preference. The arguments are paths, or shell text that expands to them. */
export function cacheRoots(homeCache: string, temporary: string, uid: string): string[] {
  const shared = [...new Set(['/var/tmp', temporary, '/tmp', '/dev/shm'])];
  return [`${homeCache}/orte-ts`, ...shared.map((directory) => `${directory}/orte-ts-cache-${uid}`)];
}

/** Another user can take each of those names first. The last resort is this one, with a random ending. */
export const spareRootPrefix = (uid: string): string => `/var/tmp/orte-ts-cache-${uid}.`;

function spareRoots(uid: string): string[] {
  const prefix = spareRootPrefix(uid);
  try {
    const paths = readdirSync(dirname(prefix)).map((name) => `${dirname(prefix)}/${name}`);
    return paths.filter((path) => path.startsWith(prefix));
  } catch {
    // A site may close the directory to listing.
    return [];
  }
}

export function localCacheRoots(env: Variables, uid: number): string[] {
  const homeCache = env.XDG_CACHE_HOME || `${env.HOME}/.cache`;
  return [...cacheRoots(homeCache, env.TMPDIR || '/tmp', `${uid}`), ...spareRoots(`${uid}`)];
}
