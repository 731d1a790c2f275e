// Reads the stacks of running ranks through gdb.

import { execFile } from 'node:child_process';
import { systemReason } from '../core/system-error.ts';
import { descendantsOf, listProcesses } from './processes.ts';

const GDB_TIMEOUT_MS = 20_000;
const NOT_FOUND = 127;
const AT_ONCE = 4;
const SHELL = /^(ba|da|z|k|t?c|fi)?sh$|\.sh$/;

/** Addresses and arguments differ from rank to rank, and would keep equal stacks from merging. */
function framesOf(output: string): string {
  const frames = output.split('\n').filter((line) => /^#\d+ /.test(line));
  return frames
    .map((line) =>
      line
        .replace(/ 0x[\da-f]+ in /, ' ')
        .replace(/ \(.*\)/, '')
        .replace(/ +/g, ' '),
    )
    .join('\n');
}

function stackOf(pid: number): Promise<string> {
  const args = [
    '-nx',
    '-batch',
    '-iex',
    'set auto-load off',
    '-iex',
    'set debuginfod enabled off',
    '-p',
    `${pid}`,
    '-ex',
    'backtrace 40',
  ];
  // The shell searches PATH, which may lead to a dead mount, and we would wait for a search of our own.
  const command = ['-c', 'PATH=$PATH:/usr/bin; exec gdb "$@"', 'sh', ...args];
  return new Promise((resolve) => {
    execFile('/bin/sh', command, { timeout: GDB_TIMEOUT_MS }, (error, stdout, stderr) => {
      if (error?.code === NOT_FOUND) return resolve('no stack: gdb is not installed there');
      resolve(framesOf(stdout) || `no stack: ${/^ptrace.*/m.exec(stderr)?.[0] ?? 'gdb gave none'}`);
    });
  });
}

async function readAll(pids: readonly number[]): Promise<string[]> {
  const all = listProcesses();
  const stacks: string[] = [];
  const queue = pids.entries();
  const work = async (): Promise<void> => {
    for (const [index, pid] of queue) {
      // Behind a wrapper script, the program is what the user wants to see.
      const family = [...all.filter((entry) => entry.pid === pid), ...descendantsOf([pid], all)];
      stacks[index] = await stackOf(family.find(({ name }) => !SHELL.test(name))?.pid ?? pid);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return stacks;
}

/** Never rejects: a host that is out of processes or descriptors must not lose its job to this. */
export function readStacks(pids: readonly number[]): Promise<string[]> {
  return readAll(pids).catch((error: unknown) => pids.map(() => `no stack: ${systemReason(error)}`));
}
