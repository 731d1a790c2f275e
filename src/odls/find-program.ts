// Finds a rank's program, and says precisely what is wrong when it cannot.

import { defined } from '../core/assert.ts';
import { readable, type ByteText, type Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { Files } from '../core/files.ts';
import { searchProgram } from '../core/path-search.ts';
import type { Command } from '../core/world.ts';
import type { Executable, Program } from './host-services.ts';

const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';
/** As much as the kernel reads of a `#!` line. */
const FIRST_LINE_BYTES = 256;
/** This much holds a compiled program's build id, and the whole of most scripts. */
const HEAD_BYTES = 8192;

const FINGERPRINT_PRIME = 2n ** 64n - 59n;

/** The head as one number, modulo a prime. node:crypto takes milliseconds to load. */
function fingerprintOf(size: number, head: Buffer): string {
  return `${size} ${BigInt(`0x0${head.toString('hex')}`) % FINGERPRINT_PRIME}`;
}

function howToRun(
  path: ByteText,
  argv: Command['argv'],
  bytes?: Buffer,
): Omit<Executable, 'cwd'> | StartError {
  const head = bytes?.toString('latin1', 0, FIRST_LINE_BYTES);
  if (head === undefined || (head.includes('\0') && !head.startsWith('#!'))) return { path, argv };
  // A shell runs text that has no #! line as a script of its own.
  if (!head.startsWith('#!')) return { path: '/bin/sh', argv: ['sh', path, ...argv.slice(1)] };
  const firstLine = defined(head.split('\n')[0]);
  if (!firstLine.endsWith('\r')) return { path, argv, interpreter: firstLine.slice(2).trim() };
  const reason = `${readable(defined(argv[0]))} has Windows line endings, which break its #! line`;
  return { status: 126, reason, advice: 'save it with LF line endings, or run dos2unix on it' };
}

/** Undefined if there is none. */
async function findDirectory(
  { cwd, cwdRule }: Command,
  home: ByteText | undefined,
  files: Files,
  preloadDir?: ByteText,
): Promise<ByteText | undefined> {
  const choices = { given: [cwd], inherited: [cwd, preloadDir ?? home], preloaded: [preloadDir] }[cwdRule];
  for (const choice of choices) if (choice && (await files.stat(choice))?.isDirectory()) return choice;
  return undefined;
}

function whereSought(name: ByteText, cwd: ByteText): string {
  if (!name.includes('/')) return ` in PATH or in ${readable(cwd)}`;
  return name.startsWith('/') ? '' : ` from ${readable(cwd)}`;
}

export async function findProgram(
  command: Command,
  env: Environment,
  files: Files,
  preloadDir?: ByteText,
): Promise<Omit<Program, 'hints'> | StartError> {
  const name = defined(command.argv[0]);
  const noDirectory = `the directory ${readable(command.cwd)} does not exist there`;
  const cwd = await findDirectory(command, env.HOME, files, preloadDir);
  if (cwd === undefined) return { status: 1, reason: noDirectory, advice: '-wdir names another' };
  const isInHome = cwd !== command.cwd && cwd !== preloadDir;

  const folders = [...command.searchPath, ...(env.PATH ?? DEFAULT_PATH).split(':'), '.'];
  // A program that was not preloaded is still where the caller would find it.
  const base = isInHome ? cwd : command.cwd;
  const preloaded = preloadDir ? await searchProgram(name, folders, preloadDir, files) : {};
  const isPreloaded = preloaded.path !== undefined || preloaded.unusable !== undefined;
  const {
    path,
    size = 0,
    unusable,
  } = isPreloaded ? preloaded : await searchProgram(name, folders, base, files);
  if (path === undefined) {
    if (unusable) return { status: 126, reason: unusable };
    const what = readable(name) || 'a program with an empty name';
    const advice = isInHome ? `${noDirectory}; --preload-binary sends the program` : undefined;
    return { status: 127, reason: `${what} was not found${whereSought(name, base)}`, advice };
  }

  const head = await files.readHead(path, HEAD_BYTES).catch(() => undefined);
  const how = howToRun(path, command.argv, head);
  // The kernel is about to open the interpreter, and a start that waits for a dead mount there is hard to end.
  const interpreter = 'reason' in how ? undefined : /^\/\S*/.exec(how.interpreter ?? '')?.[0];
  if (interpreter) await files.stat(interpreter);
  return 'reason' in how ? how : { ...how, cwd, isInHome, fingerprint: head && fingerprintOf(size, head) };
}
