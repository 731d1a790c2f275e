// The daemon's entry point. Its link to its parent is its stdin and stdout.

import { writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { loginEnvironment } from '../odls/forwarding.ts';
import { Daemon } from '../orted/daemon.ts';
import { nodeSurroundings } from '../orted/node-daemon.ts';
import { toByteStream } from '../routed/node-stream.ts';
import { isUnacknowledged } from '../routed/tcp-state.ts';
import { readEnvironment } from './caller.ts';
import { exit, runCommand } from './command.ts';

const USAGE = `orted (orte-ts)
The daemon that mpirun starts on each host. It takes its orders on stdin, and needs no options.
To keep daemons running between jobs, use orte-dvm.
`;

function serve(payloadDir: string, shepherd: string): Promise<number> {
  const login = loginEnvironment(readEnvironment());
  process.title = 'orted';
  const input = new Socket({ fd: 0, readable: true, writable: false });
  const output = new Socket({ fd: 1, readable: false, writable: true }).setNoDelay();
  const [, parentPort, , ownPort] = login.SSH_CONNECTION?.split(' ').map(Number) ?? [];
  return new Promise((resolve) => {
    const daemon = new Daemon(
      nodeSurroundings(payloadDir, login, () => Promise.resolve(shepherd)),
      {
        exit: () =>
          output.writable && output.writableLength > 0 ? output.write('', () => resolve(0)) : resolve(0),
      },
    );
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => daemon.resign(signal));
    // Slurm sends these to every process of a job. Node would open its inspector on one, and die of the other.
    for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
    daemon.serveParent(
      toByteStream(input, output, {
        unacknowledged: () => isUnacknowledged(ownPort ?? 0, parentPort ?? 0),
      }),
    );
  });
}

export function main(payloadDir: string, args: string[]): void {
  const shepherd = process.env.ORTE_SHEPHERD;
  if (shepherd) return runCommand('orted', () => serve(payloadDir, shepherd));
  const asked = /^(--?help|-h|--?version|-V)$/.test(args[0] ?? '');
  writeSync(asked ? 1 : 2, USAGE);
  exit(asked ? 0 : 1);
}
