// A job's private directories on one host, and the record by which orte-clean tells whose they are.

import * as fs from 'node:fs';
import { defined } from '../core/assert.ts';
import { bytesOf, readable, type ByteText } from '../core/byte-text.ts';
import type { FileCalls, Files } from '../core/files.ts';
import type { ProcessIdentity } from '../core/host-facts.ts';
import { randomHex } from '../core/random.ts';
import type { NameIn } from '../core/shepherd-constants.ts';
import { systemReason } from '../core/system-error.ts';
import { messageOf, UserError } from '../core/user-error.ts';

export const SESSION_PREFIX = 'orte-ts.';
/** JSON lines: an Owner, then each OwnedPath outside the directory. */
export const RECORD_NAME = 'owner';
export const SHM_ROOT = '/dev/shm';
/** Enough for what MPI libraries keep beside their shared memory. */
const BYTES_NEEDED = 64 * 1024;

export interface Owner {
  readonly bootId: string;
  readonly pidNamespace: string;
  readonly hostname: string;
  /** The job is alive while any of these is. */
  readonly keepers: readonly ProcessIdentity[];
}

/** Something that goes with the job. */
export interface OwnedPath {
  readonly kind: NameIn<'owned'>;
  /** Empty for a System V segment. */
  readonly path: ByteText;
  /** A segment's inode, or its System V id. */
  readonly number?: string;
}

export async function temporaryRoot(tmpdir: ByteText | undefined, files: Files): Promise<ByteText> {
  return tmpdir ? files.realPath(tmpdir).catch(() => '/tmp') : '/tmp';
}

/**
 * Other users can read the marker off the job's first directory. The random part keeps them from making the
 * next one before we do, and keeps apart the hosts that share a temporary directory. The pid is the daemon's.
 */
export function newSessionPath(root: ByteText, marker: string): ByteText {
  return `${root}/${SESSION_PREFIX}${marker}.${randomHex(6)}.${process.pid}`;
}

export function markerOf(sessionName: string): string {
  return defined(sessionName.slice(SESSION_PREFIX.length).split('.')[0]);
}

export const recordLine = (entry: Owner | OwnedPath): string => `${JSON.stringify(entry)}\n`;

async function fill(calls: FileCalls, directory: ByteText, record: string): Promise<void> {
  await calls.mkdir(bytesOf(directory), 0o700);
  // The caller's umask is meant for the ranks.
  await calls.chmod(bytesOf(directory), 0o700);
  const [{ bavail, bsize, blocks }] = await Promise.all([
    calls.statfs(bytesOf(directory)),
    calls.writeFile(bytesOf(`${directory}/${RECORD_NAME}`), record),
  ]);
  // A file system with no limit reports no blocks at all.
  if (blocks > 0 && bavail * bsize < BYTES_NEEDED) throw new Error('ENOSPC');
}

/** Rejects with a UserError if the host has no room for it. */
export async function createSessionDirectory(
  directory: ByteText,
  record: string,
  files: Files,
): Promise<void> {
  try {
    await files.use(directory, (calls) => fill(calls, directory, record));
  } catch (error) {
    const root = readable(directory.slice(0, directory.lastIndexOf('/')));
    const full = /^(ENOSPC|EDQUOT)/.test(messageOf(error));
    throw new UserError(
      full
        ? `${root} is full: there is no space for the job's session files, which need ${BYTES_NEEDED / 1024} KiB`
        : `cannot keep the job's session files in ${root}: ${systemReason(error)}`,
    );
  }
}

/** Undefined for a path that is gone, or that we may not look at. */
export function statusOf(path: ByteText): fs.BigIntStats | undefined {
  try {
    return fs.lstatSync(bytesOf(path), { bigint: true });
  } catch {
    return undefined;
  }
}

export function isOwnFile(stats: fs.BigIntStats | undefined): stats is fs.BigIntStats {
  return stats?.uid === BigInt(defined(process.geteuid)());
}

/** A real directory that is private to this user, as we make them. Nobody else can plant one. */
export function isOwnSessionDirectory(path: ByteText): boolean {
  const stats = statusOf(path);
  return isOwnFile(stats) && stats.isDirectory() && (stats.mode & 0o077n) === 0n;
}

/** It is still there, and its name has not passed to another job or another user. */
export function isStillOurs({ kind, path, number }: OwnedPath): boolean {
  const stats = statusOf(path);
  return isOwnFile(stats) && (kind === 'path' || `${stats.ino}` === number);
}
