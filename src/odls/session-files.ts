// A job's private directories on one host, and the record by which orte-clean tells whose they are.

import {
  appendFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statfsSync,
} from 'node:fs';
import { systemReason } from '../core/system-error.ts';
import { messageOf, UserError } from '../core/user-error.ts';
import { pidSpace, readProcess } from './processes.ts';

const SESSION_PREFIX = 'orte-ts.';
/** JSON lines: an Owner, then each path outside the directory that is to go with it. */
export const RECORD_NAME = 'owner';
export const SHM_ROOT = '/dev/shm';
/** Enough for what MPI libraries keep beside their shared memory. */
const BYTES_NEEDED = 64 * 1024;

export interface Owner {
  readonly bootId: string;
  readonly pidNamespace: string;
  readonly hostname: string;
  /** The job is alive while any of these is: pid and start time. */
  readonly keepers: readonly (readonly [number, string])[];
}

export function temporaryRoot(tmpdir: string | undefined): string {
  return tmpdir && existsSync(tmpdir) ? realpathSync.native(tmpdir) : '/tmp';
}

/** The daemon's pid keeps the hosts of one job apart where they share a temporary directory. */
export function sessionName(marker: string, hostname: string): string {
  return `${SESSION_PREFIX}${marker}.${hostname.replace(/[^\w-]/g, '_').slice(0, 16)}.${process.pid}`;
}

export function markerOf(sessionName: string): string {
  return sessionName.slice(SESSION_PREFIX.length).split('.')[0]!;
}

export function describeOwner(hostname: string, pids: readonly number[]): Owner {
  return { ...pidSpace(), hostname, keepers: pids.map((pid) => [pid, readProcess(pid)?.startTime ?? '']) };
}

export function addToRecord(directory: string, entry: Owner | string): void {
  appendFileSync(`${directory}/${RECORD_NAME}`, `${JSON.stringify(entry)}\n`);
}

export function createSessionDirectory(directory: string, owner: Owner): void {
  try {
    mkdirSync(directory, 0o700);
    addToRecord(directory, owner);
    const { bavail, bsize, blocks } = statfsSync(directory);
    // A file system with no limit reports no blocks at all.
    if (blocks > 0 && bavail * bsize < BYTES_NEEDED) throw new Error('ENOSPC');
  } catch (error) {
    const root = directory.slice(0, directory.lastIndexOf('/'));
    const full = /^(ENOSPC|EDQUOT)/.test(messageOf(error));
    throw new UserError(
      full
        ? `${root} is full: there is no space for the job's session files, which need ${BYTES_NEEDED / 1024} KiB`
        : `cannot keep the job's session files in ${root}: ${systemReason(error)}`,
    );
  }
}

/** Real directories that are private to this user, as we make them. Nobody else can plant one. */
export function ownSessionDirectories(root: string): string[] {
  const names = existsSync(root) ? readdirSync(root) : [];
  return names
    .filter((name) => name.startsWith(SESSION_PREFIX))
    .map((name) => `${root}/${name}`)
    .filter((path) => {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      return stats?.isDirectory() && stats.uid === process.getuid!() && (stats.mode & 0o077) === 0;
    });
}
