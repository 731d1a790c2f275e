// Runs gdb and py-spy.

import { execFile } from 'node:child_process';

const NOT_FOUND = 127;

export interface ToolRun {
  readonly isInstalled: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

/** `path` is searched before ours. A shell does that, since a folder may be on a dead mount and we would wait for it. */
export function runTool(argv: readonly string[], timeout: number, path = ''): Promise<ToolRun> {
  const script = 'PATH=${0:+$0:}$PATH:/usr/bin; exec "$@"';
  return new Promise((resolve) => {
    execFile(
      '/bin/sh',
      ['-c', script, path, ...argv],
      { timeout, killSignal: 'SIGKILL' },
      (error, stdout, stderr) => resolve({ isInstalled: error?.code !== NOT_FOUND, stdout, stderr }),
    );
  });
}

export function runGdb(
  target: readonly string[],
  command: string,
  timeout: number,
  path?: string,
): Promise<ToolRun> {
  const quietly = ['-nx', '-batch', '-iex', 'set auto-load off', '-iex', 'set debuginfod enabled off'];
  return runTool(['gdb', ...quietly, '-ex', command, ...target], timeout, path);
}

/** Addresses and arguments differ from rank to rank, and would keep equal stacks from merging. */
export function framesOf(gdbOutput: string): string {
  // For a core, gdb prints the first frame twice.
  const frames = new Set(gdbOutput.split('\n').filter((line) => /^#\d+ /.test(line)));
  return [...frames]
    .map((line) =>
      line
        .replace(/ 0x[\da-f]+ in /, ' ')
        .replace(/ \(.*\)/, '')
        .replace(/ +/g, ' '),
    )
    .join('\n');
}
