// Looks at ranks in /proc. A family is a rank with its descendants, each after its parent.

import { setTimeout as sleep } from 'node:timers/promises';
import { readable } from '../core/byte-text.ts';
import { LIBRARY_FILE } from '../core/mpi-library.ts';
import { nodeClock } from '../core/node-clock.ts';
import type { Detail, ProcState, Sample } from '../core/proc-status.ts';
import { linkTarget, readProcFile, reread, type ProcessEntry } from './processes.ts';
import { readStacks } from './stacks.ts';

export type Family = readonly ProcessEntry[];

/** /proc counts CPU time in steps of 10 ms, so a shorter look would say little. */
const CPU_WINDOW_MS = 120;
/** An older look says too little of the present. */
const OLDEST_LOOK_MS = 5000;

/** The first that any process of a family is in. */
const STATES: readonly [letter: string, ProcState][] = [
  ['T', 'stopped'],
  ['t', 'traced'],
  ['R', 'running'],
  ['D', 'blocked'],
];
const WRAPPER = /^((ba|da|z|k|t?c|fi)?sh|time|timeout|tee|uv|gdb|perf|strace)$|\.sh$/;
const COMMUNICATES = /\/(libmpi(ch)?\.so|libtorch|libnccl)/;

export function mpiLibraryOf(pids: readonly number[]): string | undefined {
  for (const pid of pids) {
    const mapping = readProcFile(`${pid}/maps`)
      .split('\n')
      .find((line) => LIBRARY_FILE.test(line));
    if (mapping) return mapping.slice(mapping.indexOf('/'));
  }
  return undefined;
}

/** Behind wrappers, the process that the user means. */
function programOf(family: Family): ProcessEntry | undefined {
  if (family.length < 2) return family[0];
  const parents = new Set(family.map(({ parent }) => parent));
  // A script that is run by its own name has that name, and not its shell's.
  const waitsForChild = ({ pid }: ProcessEntry): boolean =>
    parents.has(pid) && readProcFile(`${pid}/wchan`) === 'do_wait';
  const candidates = family.filter(({ name }) => !WRAPPER.test(name));
  const communicating =
    candidates.length > 1
      ? candidates.find(({ pid }) => COMMUNICATES.test(readProcFile(`${pid}/maps`)))
      : undefined;
  return communicating ?? candidates.find((entry) => !waitsForChild(entry)) ?? family[0];
}

function stateOf(family: Family): ProcState {
  if (family.length === 0) return 'exited';
  return STATES.find(([letter]) => family.some(({ state }) => state === letter))?.[1] ?? 'sleeping';
}

function rssOf(family: Family): number {
  const kibibytes = family.map(({ pid }) =>
    Number(/^VmRSS:\s*(\d+)/m.exec(readProcFile(`${pid}/status`))?.[1] ?? 0),
  );
  return kibibytes.reduce((sum, size) => sum + size * 1024, 0);
}

const pathOf = (pid?: number): string | undefined => (pid ? readable(linkTarget(`${pid}/exe`)) : undefined);

interface Look {
  readonly atMs: number;
  readonly cpuMs: number;
}

function lookAt(family: Family): Look {
  return { atMs: nodeClock.now(), cpuMs: family.reduce((sum, { cpuMs }) => sum + cpuMs, 0) };
}

export class Sampler<Key> {
  /** A live view compares with its last look, and so need not wait. */
  private looks = new Map<Key, Look>();

  /** `list` reads the families afresh. */
  constructor(private readonly list: () => Map<Key, Family>) {}

  async sample(detail: Detail): Promise<Map<Key, Sample>> {
    const families = this.list();
    if (detail === 'usage') return this.measure(families);
    const programs = [...families.values()].map((family) => programOf(family)?.pid);
    const stacks = detail === 'stacks' ? await readStacks(programs) : [];
    return new Map(
      [...families].map(([key, family], index) => [
        key,
        {
          state: stateOf(family),
          program: pathOf(programs[index]),
          programPid: programs[index],
          stack: stacks[index],
        },
      ]),
    );
  }

  private async measure(listed: Map<Key, Family>): Promise<Map<Key, Sample>> {
    let families = listed;
    const now = nodeClock.now();
    const isUsable = (look?: Look): boolean =>
      look !== undefined && now - look.atMs > CPU_WINDOW_MS && now - look.atMs < OLDEST_LOOK_MS;
    let earlier = this.looks;
    if (![...families.keys()].every((key) => isUsable(earlier.get(key)))) {
      earlier = new Map([...families].map(([key, family]) => [key, lookAt(family)]));
      await sleep(CPU_WINDOW_MS);
      families = new Map(
        [...families].map(([key, family]) => [key, family.flatMap((entry) => reread(entry) ?? [])]),
      );
    }
    this.looks = new Map();
    const samples = new Map<Key, Sample>();
    for (const [key, family] of families) {
      const look = lookAt(family);
      const before = earlier.get(key) ?? look;
      const cpuPercent = Math.max(
        0,
        Math.round((100 * (look.cpuMs - before.cpuMs)) / (look.atMs - before.atMs)) || 0,
      );
      // The state in /proc is that of the first thread alone.
      const state = stateOf(family) === 'sleeping' && cpuPercent >= 50 ? 'running' : stateOf(family);
      this.looks.set(key, look);
      samples.set(key, { state, cpuPercent, rssBytes: rssOf(family) });
    }
    return samples;
  }
}
