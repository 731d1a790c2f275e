// Finds a rank's program as a shell would, and says precisely what is wrong when it cannot.

import { accessSync, closeSync, constants, openSync, readSync, statSync, type Stats } from 'node:fs';
import { bytesOf, readable, type ByteText, type Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { Command } from '../core/world.ts';
import type { Executable } from './site.ts';

const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';
/** As much as the kernel reads of a `#!` line. */
const HEAD_BYTES = 256;

function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const statOf = (path: ByteText): Stats | undefined =>
  attempt(() => statSync(bytesOf(path), { throwIfNoEntry: false }));
const mayExecute = (path: ByteText): boolean =>
  attempt(() => (accessSync(bytesOf(path), constants.X_OK), true)) ?? false;

function headOf(path: ByteText): ByteText {
  const head = Buffer.allocUnsafe(HEAD_BYTES);
  const fd = openSync(bytesOf(path), 'r');
  const length = readSync(fd, head);
  closeSync(fd);
  return head.toString('latin1', 0, length);
}

function howToRun(path: ByteText, { cwd, argv }: Command): Executable | StartError {
  const head = attempt(() => headOf(path));
  if (head === undefined || (head.includes('\0') && !head.startsWith('#!'))) return { cwd, path, argv };
  // A shell runs text that has no #! line as a script of its own.
  if (!head.startsWith('#!')) return { cwd, path: '/bin/sh', argv: ['sh', path, ...argv.slice(1)] };
  const firstLine = head.split('\n')[0]!;
  if (!firstLine.endsWith('\r')) return { cwd, path, argv };
  const reason = `${readable(argv[0]!)} has Windows line endings, which break its #! line`;
  return { status: 126, reason, advice: 'save it with LF line endings, or run dos2unix on it' };
}

export function findProgram(command: Command, env: Environment): Executable | StartError {
  const { cwd } = command;
  const name = command.argv[0]!;
  if (!statOf(cwd)?.isDirectory()) {
    const advice = 'ranks start in the directory that mpirun was run in; -wdir names another';
    return { status: 1, reason: `the directory ${readable(cwd)} does not exist there`, advice };
  }
  const searched = !name.includes('/');
  const folders = [...command.searchPath, ...(env.PATH ?? DEFAULT_PATH).split(':'), '.'];
  let unusable: string | undefined;
  for (const candidate of searched ? folders.map((folder) => `${folder || '.'}/${name}`) : [name]) {
    const path = candidate.startsWith('/') ? candidate : `${cwd}/${candidate.replace(/^\.\//, '')}`;
    const stats = statOf(path);
    if (stats?.isFile() && mayExecute(path)) return howToRun(path, command);
    if (stats?.isFile()) unusable ??= `${readable(path)} is not executable`;
    else if (stats && !searched) unusable = `${readable(path)} is not a file`;
  }
  if (unusable) return { status: 126, reason: unusable };
  const where = searched
    ? ` in PATH or in ${readable(cwd)}`
    : name.startsWith('/')
      ? ''
      : ` from ${readable(cwd)}`;
  return { status: 127, reason: `${readable(name) || 'a program with an empty name'} was not found${where}` };
}
