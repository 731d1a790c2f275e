// Puts TLS on the stream of a daemon that was started with --tls-link. The key goes first on that same stream, and
// TLS 1.3 makes the session's keys by Diffie-Hellman, so to have overheard it is not enough to read what follows.

import { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { nodeClock } from '../core/node-clock.ts';
import { waitAtMost } from '../core/timers.ts';
import { createTlsServer, newKey } from '../routed/tls.ts';
import { LaunchFailure } from './failure.ts';
import type { Channel } from './remote-shell.ts';

/** For the last bytes to pass through TLS, once the command has ended. */
const DRAIN_MS = 1000;

function handshake(clear: Channel): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    const key = newKey();
    const carrier = Duplex.from({ readable: clear.stdout, writable: clear.stdin }).on('error', () => {});
    void clear.ended.then((ending) => reject(new LaunchFailure('final', ending + clear.stderr.quoted())));
    createTlsServer(key, resolve).then((server) => server.emit('connection', carrier), reject);
    clear.stdin.write(`${key}\n`);
  });
}

export async function encrypt(clear: Channel): Promise<Channel> {
  const socket = await handshake(clear);
  const closed = new Promise((resolve) => socket.on('close', resolve));
  const ended = clear.ended.then((ending) => waitAtMost(nodeClock, DRAIN_MS, closed).then(() => ending));
  return { ...clear, stdin: socket, stdout: socket, ended };
}
