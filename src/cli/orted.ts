// The daemon's entry point.

import { writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { Environment } from '../core/byte-text.ts';
import { tellFront } from '../core/front.ts';
import type { FarHost } from '../core/io.ts';
import { loginEnvironment } from '../odls/forwarding.ts';
import { Daemon } from '../orted/daemon.ts';
import { nodeDependencies, sizeThreadPool } from '../orted/node-daemon.ts';
import { LINK_OPTIONS, openParentLink } from '../orted/parent-link.ts';
import { toByteStream } from '../routed/node-stream.ts';
import { farHostOf } from '../routed/tcp-state.ts';
import { readEnvironment } from './caller.ts';
import { exit, runCommand } from './command.ts';

const USAGE = `orted (orte-ts)
The daemon that mpirun starts on each host. It takes its orders on stdin, and needs no options.
To keep daemons running between jobs, use orte-dvm.
`;

/** Our link is a TCP connection itself if we called back, and otherwise may be carried by sshd's. */
function parentHost(input: Socket, login: Environment, parentAddresses: readonly string[]): FarHost {
  const [peer, peerPort, , ownPort] = input.remoteAddress
    ? [input.remoteAddress, input.remotePort, input.localAddress, input.localPort]
    : (login.SSH_CONNECTION?.split(' ') ?? []);
  if (peer === undefined) return 'unseen';
  const nextHop = farHostOf(Number(ownPort), Number(peerPort));
  return nextHop === 'up' && !parentAddresses.includes(peer) ? 'unseen' : nextHop;
}

async function serve(payloadDir: string, args: readonly string[]): Promise<number> {
  const login = loginEnvironment(readEnvironment());
  process.title = 'orted';
  const { input, output } = await openParentLink(args);
  let parentAddresses: readonly string[] = [];
  return new Promise((resolve) => {
    const daemon = new Daemon(nodeDependencies(payloadDir, login), {
      welcomed(welcome) {
        parentAddresses = welcome.parentAddresses;
        if (welcome.settings.persistent) sizeThreadPool(true);
      },
      exit() {
        if (output.writable && output.writableLength > 0) output.write('', () => resolve(0));
        else resolve(0);
      },
    });
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'])
      process.on(signal, () => daemon.shutDownOnSignal(signal));
    // Slurm sends these to every process of a job, and the daemon would die of them.
    for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
    tellFront('ready');
    daemon.serveParent(
      toByteStream(input, output, { farHost: () => parentHost(input, login, parentAddresses) }),
    );
  });
}

export function main(payloadDir: string, args: string[]): void {
  if (LINK_OPTIONS.includes(args[0] ?? '')) return runCommand('orted', () => serve(payloadDir, args));
  const asked = /^(--?help|-h|--?version|-V)$/.test(args[0] ?? '');
  writeSync(asked ? 1 : 2, USAGE);
  exit(asked ? 0 : 1);
}
