// A remote shell that a local program carries: ssh, an agent or a scheduler's launcher.

import type { ChildProcess, ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import { readable, toByteText } from '../core/byte-text.ts';
import type { HostAddress } from '../core/host.ts';
import type { FarHost } from '../core/io.ts';
import { searchProgram } from '../core/path-search.ts';
import type { Trace } from '../core/trace.ts';
import type { HostTry } from './host-try.ts';
import { quote } from './bootstrap/shell-text.ts';
import { LaunchFailure } from './failure.ts';
import { ShellEnd } from './shell-end.ts';
import { describeExit, type RemoteShell } from './remote-shell.ts';
import type { LauncherSettings, Variables } from './settings.ts';
import { Tail } from './tail.ts';

export interface ChildCommand {
  /** What reports call it. */
  readonly name: string;
  readonly argv: readonly string[];
  readonly env: Variables;
  /** For a program that must not be killed at once: how long it gets to end after its stdin has. */
  readonly unwindSeconds?: number;
  /** Removed once the program has unwound, even if we were killed. */
  readonly temporaryFile?: string;
  /** `up` if the program itself notices a lost host. */
  readonly farHost: FarHost;
  /** `reason` says how it ended, and quotes what it said. */
  readonly diagnose: (reason: string) => LaunchFailure;
}

const SYSTEM_PATH = '/usr/bin:/bin';
const ANSWER_MS = 20_000;

/** Searches PATH, and then `more`. */
export async function findProgram(
  name: string,
  { env, files }: LauncherSettings,
  more: readonly string[] = [],
): Promise<string | undefined> {
  const folders = [...(env.PATH ?? SYSTEM_PATH).split(':'), ...more].map(toByteText);
  const { path } = await searchProgram(toByteText(name), folders, toByteText(process.cwd()), files);
  return path === undefined ? undefined : readable(path);
}

/**
 * The caller's libraries are meant for the ranks: a conda environment's OpenSSL breaks the system's ssh. Only
 * a program from outside the system's folders may need them. Our own scripts need the system's tools.
 */
export function environmentFor(program: string, env: Variables): Variables {
  const isSystems = SYSTEM_PATH.split(':').some((folder) => program.startsWith(`${folder}/`));
  const kept = Object.entries(env).filter(
    ([name]) => !name.startsWith('LD_') || (name === 'LD_LIBRARY_PATH' && !isSystems),
  );
  const hasSystemPath = env.PATH?.split(':').includes('/usr/bin');
  const PATH = hasSystemPath ? env.PATH : [env.PATH, SYSTEM_PATH].filter(Boolean).join(':');
  return { ...Object.fromEntries(kept), PATH };
}

/** What a program prints. It rejects if the program fails or takes long. */
export async function askProgram([path = '', ...args]: readonly string[], env: Variables): Promise<string> {
  const { execFile } = await import('node:child_process');
  return (await promisify(execFile)(path, args, { env, timeout: ANSWER_MS, maxBuffer: Infinity })).stdout;
}

/** The program may hand these to a shell, as a ProxyCommand or an agent's script does. */
export function requirePlainNames({ name, user }: HostAddress, program: string): void {
  const odd = [name, user ?? ''].find((word) => /^-|[\s\p{Cc}'"`$\\;&<>|(){}[\]*?,]/u.test(word));
  if (odd === undefined) return;
  throw new LaunchFailure('final', `${JSON.stringify(odd)} is not a name that can be given to ${program}`);
}

/**
 * Runs the program beside a watcher, which ends it once descriptor 3 closes, even if we were killed. A
 * parent-death signal would miss what the program starts, such as the ssh of a ProxyJump.
 */
function watched({ argv, unwindSeconds, temporaryFile }: ChildCommand): string[] {
  const ending = unwindSeconds
    ? `n=${unwindSeconds * 10}; while kill -0 $$; do [ $((n -= 1)) -gt 0 ] || kill -KILL $$; sleep 0.1; done`
    : 'kill -KILL 0';
  const removal = temporaryFile === undefined ? '' : `rm -f ${quote(temporaryFile)}`;
  const watcher = `read -r _ <&3; ${ending}\n${removal}`;
  return ['-c', `{ ${watcher}\n} >/dev/null 2>&1 & exec "$@" 3<&-`, 'sh', ...argv];
}

/** With no `hostTry` to hold it, the caller must release the shell. */
export async function openChild(
  command: ChildCommand,
  trace: Trace,
  hostTry?: HostTry,
): Promise<RemoteShell> {
  const { name, env, diagnose, farHost } = command;
  hostTry?.enter(`connecting with ${name}`);
  trace.plm?.(5, `running ${command.argv.join(' ')}`);
  const { spawn } = await import('node:child_process');
  const end = new ShellEnd();
  const release = (child: ChildProcess): void => {
    const isRunning = child.exitCode === null && child.signalCode === null;
    if (child.pid !== undefined && isRunning && !command.unwindSeconds) process.kill(-child.pid, 'SIGKILL');
    for (const stream of child.stdio ?? []) stream?.destroy();
    end.closed('the link was closed');
  };
  // In a session of its own it gets none of the terminal's signals, and has no terminal to prompt on.
  const start = (): ChildProcessWithoutNullStreams =>
    spawn('/bin/sh', watched(command), { env, detached: true, stdio: ['pipe', 'pipe', 'pipe', 'pipe'] });
  const child = hostTry ? hostTry.hold(start, release) : start();
  await new Promise((resolve, reject) => child.on('spawn', resolve).on('error', reject));

  const { stdin, stdout } = child;
  const lifeline = child.stdio[3] as Duplex;
  const stderr = new Tail();
  child.stderr.on('data', (bytes: Buffer) => stderr.add(bytes));
  for (const stream of [stdin, lifeline]) stream.on('error', () => {});
  child.on('exit', (status, signal) => {
    lifeline.end();
    end.exited(describeExit(name, status, signal), stdout);
  });
  child.on('close', () => end.closed(`${name} ended`));
  return {
    stdin,
    stdout,
    stderr,
    ended: end.ended,
    diagnose,
    farHost: () => farHost,
    release: () => release(child),
  };
}
