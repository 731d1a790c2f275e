// Where a host keeps the daemons and runtimes that were sent to it, for the remote shell and for orte-clean.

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

export function localCacheRoots(env: Variables, uid: number): string[] {
  return cacheRoots(env.XDG_CACHE_HOME || `${env.HOME}/.cache`, env.TMPDIR || '/tmp', String(uid));
}
