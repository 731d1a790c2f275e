// The processes below one job's shepherd, as /proc shows them.

import { constants } from 'node:os';
import type { ProcessIdentity } from '../core/host-facts.ts';
import {
  descendantsOf,
  descriptorTarget,
  listProcesses,
  readProcess,
  readProcFile,
  reread,
  signalProcess,
  variableOf,
  type ProcessEntry,
} from './processes.ts';
import type { NodeRank, Usage } from './host-services.ts';
import type { Family } from './sampling.ts';

/** Whether the process has a handler for the signal. */
function catches(pid: number, signal: NodeJS.Signals): boolean {
  const mask = /^SigCgt:\s*(\w+)/m.exec(readProcFile(`${pid}/status`))?.[1] ?? '0';
  return ((BigInt(`0x${mask}`) >> BigInt(constants.signals[signal] - 1)) & 1n) === 1n;
}

function counter(text: string, name: string): number {
  return Number(new RegExp(`^${name}: (\\d+)`, 'm').exec(text)?.[1] ?? 0);
}

export class ProcessTree {
  private shepherd?: ProcessEntry;
  /** The pipes that the shepherd made for the ranks. */
  private readonly ownPipes = new Set<string>();

  rootAt(shepherdPid: number): ProcessIdentity {
    this.shepherd = readProcess(shepherdPid);
    return [shepherdPid, this.shepherd?.startTime ?? ''];
  }

  addOwnPipes(inodes: Iterable<number>): void {
    for (const inode of inodes) this.ownPipes.add(`pipe:[${inode >>> 0}]`);
  }

  /** Each comes after its parent. There are none once the shepherd has gone, whoever has its pid now. */
  members(all = listProcesses()): ProcessEntry[] {
    return this.shepherd && reread(this.shepherd) ? descendantsOf([this.shepherd.pid], all) : [];
  }

  /** By node rank. An orphan is known by the variable that it has inherited. */
  families(rankPids: ReadonlyMap<NodeRank, number>): Map<NodeRank, Family> {
    const families = new Map<NodeRank, ProcessEntry[]>(
      [...rankPids.keys()].map((nodeRank) => [nodeRank, []]),
    );
    const rankOf = new Map([...rankPids].map(([nodeRank, pid]) => [pid, nodeRank]));
    for (const entry of this.members()) {
      const { pid, parent } = entry;
      const nodeRank =
        rankOf.get(pid) ?? rankOf.get(parent) ?? Number(variableOf(pid, 'OMPI_COMM_WORLD_NODE_RANK'));
      rankOf.set(pid, nodeRank);
      families.get(nodeRank)?.push(entry);
    }
    return families;
  }

  killShepherd(): void {
    if (this.shepherd) signalProcess(this.shepherd, 'SIGKILL');
  }

  usage(): Usage[] {
    const families = new Map<number, number>();
    return this.members().map(({ pid, name, parent, state, cpuMs }) => {
      const family = families.get(parent) ?? pid;
      families.set(pid, family);
      const io = readProcFile(`${pid}/io`);
      const active = state === 'R' || state === 'D';
      return {
        pid,
        name,
        family,
        active,
        cpuMs,
        bytesRead: counter(io, 'rchar'),
        bytesWritten: counter(io, 'wchar'),
      };
    });
  }

  /** Whether a rank has sent its stdout or stderr into a pipe of its own, as `exec > >(tee log)` does. */
  hasOutputFilter(rankPid: number): boolean {
    return this.isJobPipe(rankPid, 1) || this.isJobPipe(rankPid, 2);
  }

  /**
   * Signals the members that `wanted` picks, except for filters. A filter reads from a pipe that a rank made,
   * or descends from one that does. It ends by itself when its input does, and has output to pass on until then.
   */
  signalAllButFilters(signal: NodeJS.Signals, wanted: (entry: ProcessEntry) => boolean): void {
    const filters = new Set<number>();
    for (const entry of this.members()) {
      if (filters.has(entry.parent) || this.isJobPipe(entry.pid, 0)) filters.add(entry.pid);
      if (filters.has(entry.pid) || !wanted(entry)) continue;
      signalProcess(entry, signal);
      // A stopped process would not act on it.
      signalProcess(entry, 'SIGCONT');
    }
  }

  /**
   * A wrapper script would die of the signal that its program waits for. So where a rank has no handler, this
   * signals its nearest descendants that have one. Returns the ranks that it did so for.
   */
  signalBehindWrappers(signal: NodeJS.Signals, rankPids: readonly number[]): Set<number> {
    const served = new Set<number>();
    const rankOf = new Map(rankPids.filter((pid) => !catches(pid, signal)).map((pid) => [pid, pid]));
    for (const entry of rankOf.size > 0 ? this.members() : []) {
      const rank = rankOf.get(entry.parent);
      if (rank === undefined) continue;
      if (catches(entry.pid, signal)) {
        signalProcess(entry, signal);
        served.add(rank);
      } else {
        rankOf.set(entry.pid, rank);
      }
    }
    return served;
  }

  private isJobPipe(pid: number, fd: number): boolean {
    const target = descriptorTarget(pid, fd);
    return target.startsWith('pipe:') && !this.ownPipes.has(target);
  }
}
