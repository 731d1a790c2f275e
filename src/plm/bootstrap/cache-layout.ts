// Where a host keeps the daemons and runtimes that were sent to it, for the remote shell and for orte-clean.

import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Variables } from '../settings.ts';
import { readRuntimeImage } from './runtime-image.ts';

export const DAEMON_PREFIX = 'daemon-';
export const RUNTIME_PREFIX = 'node-';
export const INCOMING_PREFIX = 'incoming.';
/** An empty directory that marks a kind of login as one for the system's ssh, for this long. */
export const FALLBACK_PREFIX = 'ssh-fallback-';
export const FALLBACK_MS = 24 * 3_600_000;

/** The directories of this build and this Node.js in a cache. */
export type CacheEntries = {
  /** For a host's own Node.js. */
  readonly daemon: string;
  readonly runtime: string;
  /** For `runtime`. It also holds the start-up snapshot, which fits no other binary. */
  readonly pairedDaemon: string;
};

export function cacheEntries(buildId: string): CacheEntries {
  const { id } = readRuntimeImage();
  return {
    daemon: DAEMON_PREFIX + buildId,
    runtime: `${RUNTIME_PREFIX}${process.version}-${process.arch}-${id}`,
    pairedDaemon: `${DAEMON_PREFIX}${buildId}-${id}`,
  };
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

function usualCacheRoots(env: Variables, uid: number): string[] {
  return cacheRoots(env.XDG_CACHE_HOME || `${env.HOME}/.cache`, env.TMPDIR || '/tmp', `${uid}`);
}

/** Those in the home directory and in /var/tmp. */
export function lastingCacheRoots(env: Variables, uid: number): string[] {
  return usualCacheRoots(env, uid)
    .slice(0, 2)
    .filter((root) => root.startsWith('/'));
}

export function localCacheRoots(env: Variables, uid: number): string[] {
  return [...usualCacheRoots(env, uid), ...spareRoots(`${uid}`)];
}
