// Finds this user's dead jobs on this host by their session directories, and removes what they left.

import { lstatSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname } from 'node:path';
import type { CleanResult } from '../core/cleaning.ts';
import { systemReason } from '../core/system-error.ts';
import { findMarked, killMarked } from './leftovers.ts';
import { pidSpace, readProcess } from './processes.ts';
import {
  markerOf,
  ownSessionDirectories,
  RECORD_NAME,
  SHM_ROOT,
  temporaryRoot,
  type Owner,
} from './session-files.ts';

/** A daemon writes its record the moment after it has made the directory. */
const UNRECORDED_MS = 60_000;

interface Session {
  readonly directory: string;
  readonly owner?: Owner;
  readonly paths: string[];
}

function readSession(directory: string): Session {
  try {
    const path = `${directory}/${RECORD_NAME}`;
    // The last line is empty, or was cut short by the kill.
    const lines = lstatSync(path).isFile() ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
    const [owner, ...paths] = lines.map((line) => JSON.parse(line) as unknown);
    return {
      directory,
      owner: (owner as Owner).keepers && (owner as Owner),
      paths: paths.filter((entry) => typeof entry === 'string'),
    };
  } catch {
    return { directory, paths: [] };
  }
}

/** Undefined if its daemon and shepherd are provably dead. */
function reasonToSpare({ directory, owner }: Session): string | undefined {
  if (!owner) {
    const age = Date.now() - (lstatSync(directory, { throwIfNoEntry: false })?.mtimeMs ?? Infinity);
    const neverBegun = age > UNRECORDED_MS && readdirSync(directory).every((name) => name === RECORD_NAME);
    return neverBegun ? undefined : 'it has no record of an owner';
  }
  const { bootId, pidNamespace } = pidSpace();
  if (owner.bootId !== bootId)
    return owner.hostname === hostname() ? undefined : `it belongs to the host ${owner.hostname}`;
  if (owner.pidNamespace !== pidNamespace) return 'it belongs to another container';
  const keeper = owner.keepers.find(([pid, startTime]) => readProcess(pid)?.startTime === startTime);
  return keeper && `its job is alive, as pid ${keeper[0]}`;
}

/** Ours, and not reached through a link that may have been put in its way since. */
function isOwnPath(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats?.uid === process.getuid!() && realpathSync(dirname(path)) === dirname(path);
}

/** The paths of each dead job, by its marker. Those that hold a record come last. */
function findDeadJobs(spared: string[]): Map<string, Set<string>> {
  const roots = new Set([temporaryRoot(process.env.TMPDIR), '/tmp', SHM_ROOT]);
  const dead = new Map<string, Set<string>>();
  for (const session of [...roots].flatMap(ownSessionDirectories).map(readSession)) {
    const { directory, paths } = session;
    const marker = markerOf(basename(directory));
    const reason = reasonToSpare(session);
    if (reason) spared.push(`${directory}: ${reason}`);
    else dead.set(marker, new Set([...paths.filter(isOwnPath), ...(dead.get(marker) ?? []), directory]));
  }
  return dead;
}

export async function cleanDeadSessions(dryRun: boolean): Promise<CleanResult> {
  const spared: string[] = [];
  const dead = findDeadJobs(spared);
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
      if (!dryRun) rmSync(path, { recursive: true, force: true });
      removed.push(path);
    } catch (error) {
      problems.push(`cannot remove ${path}: ${systemReason(error)}`);
    }
  }
  return { files: paths.length, processes: found.length, removed, spared, problems };
}
