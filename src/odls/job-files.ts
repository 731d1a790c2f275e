// The files of one job on this host: its two private directories, and what its libraries put elsewhere.

import { existsSync, readdirSync, rmSync } from 'node:fs';
import { readProcess } from './processes.ts';
import {
  addToRecord,
  createSessionDirectory,
  describeOwner,
  sessionName,
  SHM_ROOT,
} from './session-files.ts';

export class JobFiles {
  readonly tmpDir: string;
  readonly shmDir: string;
  readonly paths: Set<string>;

  constructor(
    private readonly tmpRoot: string,
    marker: string,
    private readonly hostname: string,
  ) {
    const name = sessionName(marker, hostname);
    this.tmpDir = `${tmpRoot}/${name}`;
    this.shmDir = existsSync(SHM_ROOT) ? `${SHM_ROOT}/${name}` : this.tmpDir;
    this.paths = new Set([this.tmpDir, this.shmDir]);
  }

  /** Throws a UserError if the host has no room for them. */
  create(shepherdPid: number): void {
    const owner = describeOwner(this.hostname, [process.pid, shepherdPid]);
    for (const directory of this.paths) createSessionDirectory(directory, owner);
    if (this.tmpRoot !== '/tmp') this.record(this.tmpDir);
  }

  /** Returns whether the path is new. */
  add(path: string): boolean {
    if (this.paths.has(path)) return false;
    this.paths.add(path);
    this.record(path);
    return true;
  }

  /** libfabric names its segments PID:UID:N, tells no launcher, and cannot remove them when it is killed. */
  removeSegmentsOf(killed: ReadonlySet<number>): void {
    for (const name of killed.size > 0 && existsSync(SHM_ROOT) ? readdirSync(SHM_ROOT) : []) {
      const [pid = 0, uid] = /^\d+:\d+:\d+$/.test(name) ? name.split(':').map(Number) : [];
      if (killed.has(pid) && uid === process.getuid!() && !readProcess(pid))
        rmSync(`${SHM_ROOT}/${name}`, { force: true });
    }
  }

  /** For when the shepherd, whose job this is, has been killed. */
  remove(): void {
    for (const path of this.paths) rmSync(path, { recursive: true, force: true });
  }

  /** In the directory that orte-clean finds whatever TMPDIR was. */
  private record(path: string): void {
    try {
      addToRecord(this.shmDir, path);
    } catch {
      // The record is only for orte-clean, and a rank may have removed its directory.
    }
  }
}
