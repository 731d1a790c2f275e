// The files of one job on this host: its two private directories, and what its libraries put elsewhere.

import { appendFileSync, existsSync, rm, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { bytesOf, type ByteText } from '../core/byte-text.ts';
import { Files } from '../core/files.ts';
import {
  createSessionDirectory,
  isStillOurs,
  newSessionPath,
  RECORD_NAME,
  recordLine,
  SHM_ROOT,
  temporaryRoot,
  type Owner,
  type OwnedPath,
} from './session-files.ts';

export class JobFiles {
  readonly access = new Files();
  tmpDir = '';
  shmDir = '';
  private readonly ownedPaths = new Map<string, OwnedPath>();

  /** `entrust` hands things to the shepherd, which removes them even if the daemon is killed. */
  constructor(
    private readonly marker: string,
    private readonly entrust: (paths: readonly OwnedPath[]) => void,
  ) {}

  /** Chooses the directories' names. It creates nothing, so it need not be waited for at the job's end. */
  async choose(tmpdir: ByteText | undefined): Promise<void> {
    this.tmpDir = newSessionPath(await temporaryRoot(tmpdir, this.access), this.marker);
    this.shmDir = existsSync(SHM_ROOT) ? newSessionPath(SHM_ROOT, this.marker) : this.tmpDir;
  }

  /** Rejects with a UserError if the host has no room. Either way, no call is under way afterwards. */
  async create(owner: Owner): Promise<void> {
    const directories = [...new Set([this.tmpDir, this.shmDir])];
    this.remember(directories.map((path) => ({ kind: 'path', path })));
    // Each names the other, so orte-clean finds both, whatever TMPDIR was.
    const record = [owner, ...this.ownedPaths.values()].map(recordLine).join('');
    const creations = directories.map((path) => createSessionDirectory(path, record, this.access));
    await Promise.allSettled(creations);
    for (const creation of creations) await creation;
  }

  /** Call once the directories exist. */
  createHeartbeatFile(): ByteText {
    const path: ByteText = `${this.shmDir}/heartbeat`;
    try {
      writeFileSync(bytesOf(path), '');
    } catch {
      // Only a job that touches it needs it, and that job sees the same error.
    }
    return path;
  }

  add(owned: OwnedPath): void {
    if (this.ownedPaths.has(recordLine(owned))) return;
    this.remember([owned]);
    try {
      appendFileSync(bytesOf(`${this.shmDir}/${RECORD_NAME}`), recordLine(owned));
    } catch {
      // The record is only for orte-clean, and a rank may have removed its directory.
    }
  }

  /** For when the shepherd, whose job this is, has been killed. */
  async remove(): Promise<void> {
    const removals = [...this.ownedPaths.values()]
      .filter((owned) => owned.path === this.tmpDir || isStillOurs(owned))
      .map(({ path }) => this.access.watch(path, (bytes) => promisify(rm)(bytes, { recursive: true })));
    await Promise.allSettled(removals);
  }

  private remember(paths: readonly OwnedPath[]): void {
    for (const owned of paths) this.ownedPaths.set(recordLine(owned), owned);
    this.entrust(paths);
  }
}
