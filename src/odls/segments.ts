// Finds the shared memory that a job's processes have made, whichever library made it. A process that is
// killed cannot remove its own. A file in /dev/shm is the job's segment if all of this holds:
// - It is the user's, and was not there when the job started.
// - A process of the job has mapped it, or holds it as shm_open left it.
// - No process outside the job does.
// Plain files that ranks write there, and whatever is in a subdirectory, are the user's data.

import { constants, readdirSync, rmSync } from 'node:fs';
import { bytesOf, type ByteText } from '../core/byte-text.ts';
import {
  descriptorTarget,
  isOwnProcess,
  listProcesses,
  readProcess,
  readProcFile,
  type ProcessEntry,
} from './processes.ts';
import { isOwnFile, SHM_ROOT, statusOf, type OwnedPath } from './session-files.ts';

const SHARED_MAPPING = /^\S+ ...s \S+ \S+ (\d+) +\/dev\/shm\//gm;
const SHM_OPEN_FLAGS = constants.O_RDWR | constants.O_NOFOLLOW;
/** libfabric's shm provider names a segment PID:UID:N. */
const NAMED_AFTER_PID = /^(\d+):\d+:\d+$/;

function list(directory: string): ByteText[] {
  try {
    return readdirSync(directory, 'latin1');
  } catch {
    return [];
  }
}

/** The inodes of the segments that these processes use. A named semaphore is mapped under another name. */
function inodesUsedBy(processes: readonly ProcessEntry[]): Set<string> {
  const inodes = new Set<string>();
  // To read the mappings of one that waits for a dead mount would block us too.
  for (const { pid } of processes.filter(({ state }) => state !== 'D')) {
    for (const [, inode = ''] of readProcFile(`${pid}/maps`).matchAll(SHARED_MAPPING)) inodes.add(inode);
    for (const fd of list(`/proc/${pid}/fd`)) {
      const target = descriptorTarget(pid, fd);
      if (!target.startsWith(`${SHM_ROOT}/`)) continue;
      const flags = parseInt(/^flags:\s*(\d+)/m.exec(readProcFile(`${pid}/fdinfo/${fd}`))?.[1] ?? '0', 8);
      if ((flags & SHM_OPEN_FLAGS) === SHM_OPEN_FLAGS) inodes.add(`${statusOf(target)?.ino}`);
    }
  }
  return inodes;
}

/** System V segments: the pid that created each, by its id. */
function readSysvCreators(): Map<string, number> {
  const rows = readProcFile('sysvipc/shm', 'utf8').split('\n').slice(1, -1);
  const fields = rows.map((row) => row.trim().split(/\s+/));
  return new Map(fields.map(([, id = '', , , creator]) => [id, Number(creator)]));
}

export interface SegmentOwners {
  /** Those that are alive, among `all`. */
  members(all: ProcessEntry[]): ProcessEntry[];
  hasHadRank(pid: number): boolean;
}

export class Segments {
  private readonly namesBefore = new Set(list(SHM_ROOT));
  private readonly sysvBefore = readSysvCreators();
  /** Those that have been found to be the job's, or somebody else's. */
  private readonly settled = new Set<string>();
  private directoryVersion = this.readDirectoryVersion();
  private sysvCount = this.sysvBefore.size;
  private unsettled = 0;

  constructor(
    private readonly owners: SegmentOwners,
    private readonly found: (segment: OwnedPath) => void,
  ) {}

  /** Whether the last search left some that nobody had mapped yet. */
  get hasUnsettled(): boolean {
    return this.unsettled > 0;
  }

  /** One stat, so it may be asked often. */
  get hasNewFiles(): boolean {
    return this.readDirectoryVersion() !== this.directoryVersion;
  }

  get hasNewSysv(): boolean {
    return readSysvCreators().size !== this.sysvCount;
  }

  search(): void {
    const candidates = [...this.newFiles(), ...this.newSysv()].filter(
      ({ segment }) => !this.settled.has(`${segment.kind} ${segment.number}`),
    );
    this.unsettled = candidates.length;
    if (candidates.length === 0) return;
    const all = listProcesses();
    const members = this.owners.members(all);
    const pids = new Set(members.map(({ pid }) => pid));
    const used = candidates.some(({ creator }) => creator === undefined) ? inodesUsedBy(members) : new Set();
    let usedOutside: Set<string> | undefined;
    for (const { segment, creator } of candidates) {
      if (creator === undefined && !used.has(segment.number)) continue;
      this.settled.add(`${segment.kind} ${segment.number}`);
      this.unsettled--;
      if (creator !== undefined) {
        if (pids.has(creator) || this.owners.hasHadRank(creator)) this.found(segment);
        continue;
      }
      usedOutside ??= inodesUsedBy(all.filter((entry) => !pids.has(entry.pid) && isOwnProcess(entry)));
      if (!usedOutside.has(segment.number ?? '')) this.found(segment);
    }
  }

  /** A rank may die before we have looked at it, but a name may say whose the segment was. */
  removeThoseNamedAfterRanks(): void {
    for (const { segment } of this.newFiles()) {
      const pid = Number(NAMED_AFTER_PID.exec(segment.path.slice(SHM_ROOT.length + 1))?.[1]);
      if (this.owners.hasHadRank(pid) && !readProcess(pid)) rmSync(bytesOf(segment.path), { force: true });
    }
  }

  /** A tmpfs directory's size counts its entries, and its time may have steps of several milliseconds. */
  private readDirectoryVersion(): string {
    const stats = statusOf(`${SHM_ROOT}/`);
    return `${stats?.mtimeNs} ${stats?.size}`;
  }

  private newFiles(): { segment: OwnedPath; creator?: number }[] {
    this.directoryVersion = this.readDirectoryVersion();
    const names = list(SHM_ROOT).filter((name) => !this.namesBefore.has(name));
    return names.flatMap((name) => {
      const path = `${SHM_ROOT}/${name}`;
      const stats = statusOf(path);
      const isCandidate = isOwnFile(stats) && stats.isFile();
      return isCandidate ? { segment: { kind: 'segment', path, number: `${stats.ino}` } as const } : [];
    });
  }

  private newSysv(): { segment: OwnedPath; creator?: number }[] {
    const creators = readSysvCreators();
    this.sysvCount = creators.size;
    return [...creators]
      .filter(([id]) => !this.sysvBefore.has(id))
      .map(([id, creator]) => ({ segment: { kind: 'sysv', path: '', number: id }, creator }));
  }
}
