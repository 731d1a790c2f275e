// Reads the stacks of running ranks: Python's own frames through py-spy, and any other through gdb.

import { dirname } from 'node:path';
import { readable } from '../core/byte-text.ts';
import { systemReason } from '../core/system-error.ts';
import { framesOf, runGdb, runTool } from './debuggers.ts';
import { linkTarget, readProcFile, variableOf } from './processes.ts';

const TIMEOUT_MS = 20_000;
const AT_ONCE = 4;
const MOST_FRAMES = 40;
const PYTHON = /\/(lib)?python[\d.]+\w?(\.so[.\d]*)?$/m;

interface PythonThread {
  readonly os_thread_id: number | null;
  readonly frames: readonly {
    readonly name: string;
    readonly filename: string;
    readonly short_filename: string | null;
    readonly line: number;
  }[];
}

async function pythonStackOf(pid: number, path: string): Promise<{ stack?: string; isInstalled: boolean }> {
  const { stdout, isInstalled } = await runTool(
    ['py-spy', 'dump', '--json', '--pid', `${pid}`],
    TIMEOUT_MS,
    path,
  );
  if (!stdout.startsWith('[')) return { isInstalled };
  const threads = JSON.parse(stdout) as PythonThread[];
  const { frames = [] } = threads.find((thread) => thread.os_thread_id === pid) ?? threads[0] ?? {};
  const lines = frames.map(
    (frame, index) => `#${index} ${frame.name} at ${frame.short_filename ?? frame.filename}:${frame.line}`,
  );
  return { stack: lines.slice(0, MOST_FRAMES).join('\n'), isInstalled };
}

async function stackOf(pid: number): Promise<string> {
  // A tool is often installed in the rank's own environment alone.
  const path = readable(`${dirname(linkTarget(`${pid}/exe`))}:${variableOf(pid, 'PATH') ?? ''}`);
  const python = PYTHON.test(readProcFile(`${pid}/maps`)) ? await pythonStackOf(pid, path) : undefined;
  if (python?.stack) return python.stack;
  const { isInstalled, stdout, stderr } = await runGdb(
    ['-p', `${pid}`],
    `backtrace ${MOST_FRAMES}`,
    TIMEOUT_MS,
    path,
  );
  const why = isInstalled
    ? (/^ptrace.*/m.exec(stderr)?.[0] ?? 'gdb gave none')
    : 'gdb is not installed there';
  const advice = python?.isInstalled === false ? "(install py-spy to see Python's own frames)\n" : '';
  return advice + (framesOf(stdout) || `no stack: ${why}`);
}

/** Never rejects: a host that is out of processes or descriptors must not lose its job to this. */
export async function readStacks(pids: readonly (number | undefined)[]): Promise<(string | undefined)[]> {
  const stacks: (string | undefined)[] = [];
  const queue = pids.entries();
  const work = async (): Promise<void> => {
    for (const [index, pid] of queue)
      if (pid)
        stacks[index] = await stackOf(pid).catch((error: unknown) => `no stack: ${systemReason(error)}`);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return stacks;
}
