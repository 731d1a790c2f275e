// What a command was started with, byte for byte and as it was before bin/launch.bash and Node changed it.

import { readlinkSync, statSync } from 'node:fs';
import { bytesOf, readable, toByteText, type ByteText } from '../core/byte-text.ts';
import { readProcFile } from '../odls/processes.ts';
import type { Caller } from './options/parse.ts';

export interface Start extends Caller {
  /** `ulimit -n`, or empty if unknown. */
  readonly descriptorLimit: string;
  readonly underNohup: boolean;
}

/** Our own malloc settings, which glibc may have cut into several entries where they stand. */
const OURS = ['ORTE_START=', 'GLIBC_TUNABLES=', 'glibc.malloc.'];
const SAVED = 'ORTE_SAVED_';

export function readEnvironment(): ByteText[] {
  return readProcFile('self/environ')
    .split('\0')
    .filter((entry) => entry && !OURS.some((start) => entry.startsWith(start)))
    .map((entry) => (entry.startsWith(SAVED) ? entry.slice(SAVED.length) : entry));
}

/** The shell's name for the directory is the one that other hosts know, where automounts and links differ. */
function currentDirectory(environment: readonly ByteText[]): ByteText {
  const logical = environment.find((entry) => entry.startsWith('PWD=/'))?.slice('PWD='.length);
  const [named, actual] = [logical && statSync(bytesOf(logical), { throwIfNoEntry: false }), statSync('.')];
  return named && named.ino === actual.ino && named.dev === actual.dev
    ? logical!
    : readlinkSync('/proc/self/cwd', 'latin1');
}

/** Call before setting the process's title, which overwrites the arguments. */
export function readStart(args: readonly string[]): Start {
  const environment = readEnvironment();
  const rawArgs = args.some((arg) => arg.includes('\ufffd')) ? readProcFile('self/cmdline').split('\0') : [];
  const [descriptorLimit = '', hangUpTrap] = process.env.ORTE_START?.split('\n') ?? [];
  return {
    environment,
    cwd: currentDirectory(environment),
    bytesOf(arg) {
      // Two arguments may read alike and differ in their bytes, so each is used once, in order.
      const index = rawArgs.findIndex((raw) => readable(raw) === arg);
      return index < 0 ? toByteText(arg) : rawArgs.splice(index, 1)[0]!;
    },
    descriptorLimit,
    underNohup: hangUpTrap !== undefined,
  };
}
