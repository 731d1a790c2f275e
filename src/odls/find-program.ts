// Finds a rank's program, and says precisely what is wrong when it cannot.

import { defined } from '../core/assert.ts';
import { readable, type ByteText, type Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { Files } from '../core/files.ts';
import { searchProgram } from '../core/path-search.ts';
import type { Command } from '../core/world.ts';
import type { Executable } from './host-services.ts';

const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';
/** As much as the kernel reads of a `#!` line. */
const HEAD_BYTES = 256;

async function howToRun(
  path: ByteText,
  { cwd, argv }: Command,
  files: Files,
): Promise<Executable | StartError> {
  const bytes = await files.withFile(path, (readAt) => readAt(0, HEAD_BYTES)).catch(() => undefined);
  const head = bytes?.toString('latin1');
  if (head === undefined || (head.includes('\0') && !head.startsWith('#!'))) return { cwd, path, argv };
  // A shell runs text that has no #! line as a script of its own.
  if (!head.startsWith('#!')) return { cwd, path: '/bin/sh', argv: ['sh', path, ...argv.slice(1)] };
  const firstLine = defined(head.split('\n')[0]);
  if (!firstLine.endsWith('\r')) return { cwd, path, argv, interpreter: firstLine.slice(2).trim() };
  const reason = `${readable(defined(argv[0]))} has Windows line endings, which break its #! line`;
  return { status: 126, reason, advice: 'save it with LF line endings, or run dos2unix on it' };
}

function whereSought(name: ByteText, cwd: ByteText): string {
  if (!name.includes('/')) return ` in PATH or in ${readable(cwd)}`;
  return name.startsWith('/') ? '' : ` from ${readable(cwd)}`;
}

export async function findProgram(
  command: Command,
  env: Environment,
  files: Files,
): Promise<Executable | StartError> {
  const { cwd } = command;
  const name = defined(command.argv[0]);
  if (!(await files.stat(cwd))?.isDirectory()) {
    const advice = 'ranks start in the directory that mpirun was run in; -wdir names another';
    return { status: 1, reason: `the directory ${readable(cwd)} does not exist there`, advice };
  }
  const folders = [...command.searchPath, ...(env.PATH ?? DEFAULT_PATH).split(':'), '.'];
  const { path, unusable } = await searchProgram(name, folders, cwd, files);
  if (path !== undefined) return howToRun(path, command, files);
  if (unusable) return { status: 126, reason: unusable };
  const what = readable(name) || 'a program with an empty name';
  return { status: 127, reason: `${what} was not found${whereSought(name, cwd)}` };
}
