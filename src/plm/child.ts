// A session that a local program carries: ssh, an agent or srun.

import type { ChildProcess } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { HostAddress } from '../core/host.ts';
import type { Attempt } from './attempt.ts';
import { LaunchFailure } from './failure.ts';
import { SessionEnd } from './session-end.ts';
import { describeExit, type Session } from './session.ts';
import type { LauncherSettings, Variables } from './settings.ts';
import { Tail } from './tail.ts';

export interface ChildCommand {
  /** What reports call it. */
  readonly name: string;
  readonly argv: readonly string[];
  readonly env: Variables;
  /** `reason` says how it ended, and quotes what it said. */
  readonly diagnose: (reason: string) => LaunchFailure;
}

export function findProgram(name: string, env: Variables): string | undefined {
  const directories = name.includes('/') ? [''] : (env.PATH ?? '/usr/bin:/bin').split(':');
  return directories.map((directory) => resolve(directory, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The program may hand these to a shell, as a ProxyCommand or an agent's script does. */
export function requirePlainNames({ name, user }: HostAddress, program: string): void {
  const odd = [name, user ?? ''].find((word) => /^-|[\s\p{Cc}'"`$\\;&<>|(){}[\]*?,]/u.test(word));
  if (odd === undefined) return;
  throw new LaunchFailure('final', `${JSON.stringify(odd)} is not a name that can be given to ${program}`);
}

function killGroup({ pid, exitCode, signalCode }: ChildProcess): void {
  if (pid !== undefined && exitCode === null && signalCode === null) process.kill(-pid, 'SIGKILL');
}

export async function openChild(
  { name, argv, env, diagnose }: ChildCommand,
  { payloadDir, trace }: LauncherSettings,
  attempt: Attempt,
): Promise<Session> {
  attempt.enter(`connecting with ${name}`);
  trace.plm?.(5, `running ${argv.join(' ')}`);
  const { spawn } = await import('node:child_process');
  const end = new SessionEnd();
  const release = (child: ChildProcess): void => {
    killGroup(child);
    for (const stream of child.stdio ?? []) stream?.destroy();
    end.closed('the link was closed');
  };
  // In a session of its own it gets none of the terminal's signals, and has no terminal to prompt on.
  const child = attempt.hold(
    () => spawn(`${payloadDir}/shepherd`, ['tie', ...argv], { env, detached: true }),
    release,
  );
  await new Promise((resolve, reject) => child.on('spawn', resolve).on('error', reject));

  const { stdin, stdout } = child;
  const stderr = new Tail();
  child.stderr.on('data', (bytes: Buffer) => stderr.add(bytes));
  stdin.on('error', () => {});
  child.on('exit', (status, signal) => end.exited(describeExit(name, status, signal), stdout));
  child.on('close', () => end.closed(`${name} ended`));
  return {
    stdin,
    stdout,
    stderr,
    ended: end.ended,
    diagnose,
    unacknowledged: () => false,
    release: () => release(child),
  };
}
