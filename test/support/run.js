// Runs commands as a user would, and keeps what they print.

import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url)).replace(/\/$/, '');
export const MPIRUN = `${ROOT}/bin/mpirun`;

/** Polls until `check` gives something truthy, and returns that. */
export async function eventually(check, what, timeout = 30_000) {
  for (const deadline = Date.now() + timeout; ; await sleep(20)) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline)
      throw new Error(`timed out waiting for ${typeof what === 'string' ? what : what()}`);
  }
}

/**
 * Starts a command. `env` is set over ours, `input` is its stdin, and after `timeout` it is killed.
 * `done` gives `{ status, signal, stdout, stderr, lines }`, with `lines` those of stdout, sorted.
 */
export function start([command, ...args], { env, input, cwd, timeout = 120_000, encoding = 'utf8' } = {}) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    timeout,
    killSignal: 'SIGKILL',
  });
  // What a command that timed out has started may hold its pipes open for ever.
  child.on('exit', (_, signal) => signal === 'SIGKILL' && child.stdio.forEach((stream) => stream?.destroy()));
  child.stdin?.on('error', () => {}).end(input);
  const running = { child, stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding(encoding).on('data', (text) => (running[name] += text));

  /** Waits until stdout has matched `pattern` `count` times. */
  running.printed = (pattern, count = 1) =>
    eventually(
      () => (running.stdout.match(new RegExp(pattern, 'gm')) ?? []).length >= count,
      () => `${count} x ${pattern} in:\n${running.stdout}\n${running.stderr}`,
    );
  running.done = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => {
      const { stdout, stderr } = running;
      resolve({ status, signal, stdout, stderr, lines: stdout.split('\n').filter(Boolean).sort() });
    });
  });
  return running;
}

export const run = (argv, options) => start(argv, options).done;
export const mpirun = (args, options) => run([MPIRUN, ...args], options);

/** Runs bash text in which `$0` is mpirun. */
export const shell = (script, options) => run(['bash', '-c', script, MPIRUN], options);

/** Compiles C text. */
export function compileC(source, output, ...flags) {
  execFileSync('cc', ['-xc', '-', '-xnone', '-o', output, ...flags], { input: source });
  return output;
}

/** Call in a `describe`: a directory, at `.path`, that every user and every host of a cluster can see. */
export function useScratch() {
  const scratch = {};
  before(() => {
    scratch.path = mkdtempSync('/var/tmp/orte-ts-test-');
    chmodSync(scratch.path, 0o755);
  });
  after(() => scratch.path && rmSync(scratch.path, { recursive: true, force: true }));
  return scratch;
}
