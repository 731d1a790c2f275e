// Finds this user's dead jobs on this host by their session directories, and removes what they left.

import { readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname } from 'node:path';
import { bytesOf, readable, toByteText, type ByteText } from '../core/byte-text.ts';
import type { CleanResult } from '../core/cleaning.ts';
import { Files } from '../core/files.ts';
import { systemReason } from '../core/system-error.ts';
import { findMarked, killMarked } from './leftovers.ts';
import { findProcess, pidSpace } from './processes.ts';
import {
  isOwnSessionDirectory,
  isStillOurs,
  markerOf,
  RECORD_NAME,
  SESSION_PREFIX,
  SHM_ROOT,
  statusOf,
  temporaryRoot,
  type Owner,
  type OwnedPath,
} from './session-files.ts';

/** A daemon writes its record the moment after it has made the directory. */
const UNRECORDED_MS = 60_000;

interface FoundSession {
  readonly directory: ByteText;
  readonly owner?: Owner;
  readonly ownedPaths: OwnedPath[];
}

function readSession(directory: ByteText): FoundSession {
  try {
    const path: ByteText = `${directory}/${RECORD_NAME}`;
    // The last line is empty, or was cut short by the kill.
    const lines = statusOf(path)?.isFile()
      ? readFileSync(bytesOf(path), 'utf8').split('\n').slice(0, -1)
      : [];
    const [owner, ...ownedPaths] = lines.map((line) => JSON.parse(line) as Partial<Owner & OwnedPath>);
    return {
      directory,
      owner: owner?.keepers && (owner as Owner),
      ownedPaths: ownedPaths.filter((entry): entry is OwnedPath => Boolean(entry.path)),
    };
  } catch {
    return { directory, ownedPaths: [] };
  }
}

/** Undefined if its daemon and shepherd are provably dead. */
function reasonToSpare({ directory, owner }: FoundSession): string | undefined {
  if (!owner) {
    const age = Date.now() - Number(statusOf(directory)?.mtimeMs ?? Infinity);
    const neverBegun =
      age > UNRECORDED_MS && readdirSync(bytesOf(directory)).every((name) => name === RECORD_NAME);
    return neverBegun ? undefined : 'it has no record of an owner';
  }
  const { bootId, pidNamespace } = pidSpace();
  if (owner.bootId !== bootId)
    return owner.hostname === hostname() ? undefined : `it belongs to the host ${owner.hostname}`;
  if (owner.pidNamespace !== pidNamespace) return 'it belongs to another container';
  const keeper = owner.keepers.find(findProcess);
  return keeper && `its job is alive, as pid ${keeper[0]}`;
}

/** Ours, and not reached through a link that may have been put in its way since. */
function mayRemove(owned: OwnedPath): boolean {
  const parent = dirname(owned.path);
  return isStillOurs(owned) && realpathSync.native(bytesOf(parent), 'latin1') === parent;
}

/** A site may close /tmp to listing. A job's two directories name each other, so one of them is enough. */
function listSessions(roots: Iterable<ByteText>, spared: string[]): ByteText[] {
  return [...roots].flatMap((root) => {
    try {
      const names = readdirSync(bytesOf(root), 'latin1').filter((name) => name.startsWith(SESSION_PREFIX));
      return names.map((name): ByteText => `${root}/${name}`).filter(isOwnSessionDirectory);
    } catch (error) {
      spared.push(`${readable(root)}: it cannot be listed: ${systemReason(error)}`);
      return [];
    }
  });
}

/** The paths of each dead job, by its marker. Those that hold a record come last. */
function findDeadJobs(tmpRoot: ByteText, spared: string[]): Map<string, Set<ByteText>> {
  const dead = new Map<string, Set<ByteText>>();
  for (const session of listSessions(new Set([tmpRoot, '/tmp', SHM_ROOT]), spared).map(readSession)) {
    const { directory, ownedPaths } = session;
    const marker = markerOf(basename(directory));
    const reason = reasonToSpare(session);
    if (reason) {
      spared.push(`${readable(directory)}: ${reason}`);
      continue;
    }
    const paths = ownedPaths.filter(mayRemove).map(({ path }) => path);
    const holdsRecord = (path: ByteText): number => Number(basename(path).startsWith(SESSION_PREFIX));
    const all = [...paths, ...(dead.get(marker) ?? []), directory];
    dead.set(marker, new Set(all.sort((a, b) => holdsRecord(a) - holdsRecord(b))));
  }
  return dead;
}

export async function cleanDeadSessions(dryRun: boolean): Promise<CleanResult> {
  const spared: string[] = [];
  const dead = findDeadJobs(await temporaryRoot(toByteText(process.env.TMPDIR ?? ''), new Files()), spared);
  const markers = new Set(dead.keys());
  const found = findMarked(markers);
  const stuck = dryRun || found.length === 0 ? [] : await killMarked(markers);
  const removed = found.map(({ name, pid }) => `the process ${name} (pid ${pid})`);
  const problems = stuck.map(({ name, pid }) => `SIGKILL did not end ${name} (pid ${pid})`);
  // The record must stay, so that a later run can try again.
  for (const { marker } of stuck) dead.delete(marker);
  const paths = [...dead.values()].flatMap((ofJob) => [...ofJob]);
  for (const path of paths) {
    try {
      if (!dryRun) rmSync(bytesOf(path), { recursive: true, force: true });
      removed.push(readable(path));
    } catch (error) {
      problems.push(`cannot remove ${readable(path)}: ${systemReason(error)}`);
    }
  }
  return { files: paths.length, processes: found.length, removed, spared, problems };
}
