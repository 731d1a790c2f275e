// What a command was started with, byte for byte and as it was before the front and Node changed it.

import { readlinkSync, statSync } from 'node:fs';
import { defined } from '../core/assert.ts';
import { bytesOf, readable, toByteText, type ByteText } from '../core/byte-text.ts';
import { mayBlock, readFront, tellFront } from '../core/front.ts';
import { exitStatusOf } from '../hnp/exit-status.ts';
import { readProcFile } from '../odls/processes.ts';
import type { Caller } from './options/parse.ts';
import { describeDescriptor } from './terminal/descriptors.ts';

/** See native/shepherd/environment.c. */
const SAVED = 'ORTE_SAVED_';

/** The names of the variables that the front has set for our own Node. */
export function ownSettings(): string[] {
  return process.env.ORTE_OURS?.split(' ').filter(Boolean) ?? [];
}

export function readEnvironment(): ByteText[] {
  const names = ['ORTE_START', 'ORTE_OURS', ...ownSettings()];
  // glibc may have cut our malloc settings into several entries where they stand.
  const ours = [...names.map((name) => `${name}=`), 'glibc.malloc.'];
  return readProcFile('self/environ')
    .split('\0')
    .filter((entry) => entry && !ours.some((start) => entry.startsWith(start)))
    .map((entry) => (entry.startsWith(SAVED) ? entry.slice(SAVED.length) : entry));
}

/** The shell's name for the directory is the one that other hosts know, where automounts and links differ. */
function currentDirectory(environment: readonly ByteText[]): ByteText {
  const physical = readlinkSync('/proc/self/cwd', 'latin1');
  const logical = environment.find((entry) => entry.startsWith('PWD=/'))?.slice('PWD='.length);
  if (logical === undefined || logical === physical) return physical;
  return mayBlock(readable(logical), () => {
    const named = statSync(bytesOf(logical), { throwIfNoEntry: false });
    const actual = statSync('.');
    return named?.ino === actual.ino && named.dev === actual.dev ? logical : physical;
  });
}

/** Call before setting the process's title, which overwrites the arguments. */
export function readCaller(args: readonly string[]): Caller {
  const environment = readEnvironment();
  const rawArgs = args.some((arg) => arg.includes('\ufffd')) ? readProcFile('self/cmdline').split('\0') : [];
  return {
    environment,
    cwd: currentDirectory(environment),
    setup: readFront().setup,
    pid: readFront().pid,
    isAtTerminal: describeDescriptor(1).kind === 'terminal',
    bytesOf(arg) {
      // Two arguments may read alike and differ in their bytes, so each is used once, in order.
      const index = rawArgs.findIndex((raw) => readable(raw) === arg);
      return index < 0 ? toByteText(arg) : defined(rawArgs.splice(index, 1)[0]);
    },
    limitTime(seconds) {
      tellFront('timeout', `${exitStatusOf({ kind: 'timeout', seconds })} ${Math.ceil(seconds * 1000)}`);
    },
  };
}
