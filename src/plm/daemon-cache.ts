// Removes the daemons and runtimes that were sent to this host and are no longer of use.

import { lstatSync, readdirSync, readFileSync, rmSync, statfsSync, type Stats } from 'node:fs';
import {
  cacheEntries,
  DAEMON_PREFIX,
  FALLBACK_MS,
  FALLBACK_PREFIX,
  INCOMING_PREFIX,
  localCacheRoots,
  RUNTIME_PREFIX,
} from './bootstrap/cache-layout.ts';

const HOUR_MS = 3_600_000;
/** Other hosts' processes cannot be seen from here, so on a shared file system only age can tell. */
const SHARED_UNUSED_MS = 60 * 24 * HOUR_MS;
/** statfs(2) types: ext2 to ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630];

export interface PruneOptions {
  /** The build to keep. The copy of our own Node.js is kept too. */
  readonly keepId: string;
  readonly dryRun: boolean;
  /** Called with each directory that is, or would be, removed. */
  readonly report: (path: string) => void;
  readonly roots?: readonly string[];
}

/** Undefined for a link, another user's directory, or one that we cannot see. */
function ownDirectory(path: string): Stats | undefined {
  try {
    const status = lstatSync(path);
    return status.isDirectory() && status.uid === process.getuid?.() ? status : undefined;
  } catch {
    return undefined;
  }
}

/** A running daemon has its shepherd and its Node.js mapped, so their paths are in this text. */
function mappedByOwnProcesses(): string {
  const processes = readdirSync('/proc').filter(
    (name) => /^\d+$/.test(name) && ownDirectory(`/proc/${name}`),
  );
  const maps = processes.map((pid) => {
    try {
      return readFileSync(`/proc/${pid}/maps`, 'utf8');
    } catch {
      // It has exited since.
      return '';
    }
  });
  return maps.join('');
}

export function pruneDaemonCache({ keepId, dryRun, report, roots }: PruneOptions): void {
  const current = Object.values(cacheEntries(keepId));
  let mapped: string | undefined;
  function isStale(entry: string, age: number, isLocal: boolean): boolean {
    if (entry.startsWith(INCOMING_PREFIX)) return age > HOUR_MS;
    if (entry.startsWith(FALLBACK_PREFIX)) return age > FALLBACK_MS;
    if (![DAEMON_PREFIX, RUNTIME_PREFIX].some((prefix) => entry.startsWith(prefix))) return false;
    if (!isLocal && age <= SHARED_UNUSED_MS) return false;
    mapped ??= mappedByOwnProcesses();
    return !mapped.includes(`/${entry}/`);
  }
  for (const root of new Set(roots ?? localCacheRoots(process.env, process.getuid?.() ?? 0))) {
    if (!ownDirectory(root)) continue;
    const isLocal = LOCAL_FILE_SYSTEMS.includes(statfsSync(root).type);
    for (const entry of readdirSync(root)) {
      const path = `${root}/${entry}`;
      const status = ownDirectory(path);
      if (!status || current.includes(entry)) continue;
      if (!isStale(entry, Date.now() - status.mtimeMs, isLocal)) continue;
      report(path);
      if (!dryRun) rmSync(path, { recursive: true, force: true });
    }
  }
}
