// How a daemon that a scheduler started gets its link: it calls mpirun, over TLS. A scheduler's own streams are
// shared, slow or missing. bootstrap/calling-script.ts starts the daemon, and orted/parent-link.ts is its side.

import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import type { Server } from 'node:tls';
import type { Cancel } from '../core/io.ts';
import { farHostOf } from '../routed/tcp-state.ts';
import { createTlsServer, newKey } from '../routed/tls.ts';
import { Deadline } from './deadline.ts';
import type { Channel } from './remote-shell.ts';
import type { Tail } from './tail.ts';

/** Anyone can connect. A daemon proves itself at once, so beyond this many the oldest caller that has not goes. */
const MOST_STRANGERS = 256;
/** How long the launcher gets to say how a task ended, once its socket has closed. */
const LAST_WORDS_SECONDS = 1;

const callerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

interface Port {
  readonly server: Server;
  readonly invitation: string;
}

/** A port that is open only while a call is expected. */
export class Switchboard {
  private readonly expected = new Map<string, (socket: Socket) => void>();
  private readonly unproven = new Map<string, Socket>();
  private port?: Promise<Port>;

  /** The result ends the wait, which the call does too. */
  expect(host: string, called: (socket: Socket) => void): Cancel {
    this.expected.set(host, called);
    return () => {
      if (this.expected.get(host) === called) this.stopExpecting(host);
    };
  }

  /** The key and the port. Ask while a call is expected: it holds until none is. */
  async invitation(): Promise<string> {
    this.port ??= this.open();
    return (await this.port).invitation;
  }

  private async open(): Promise<Port> {
    const key = newKey();
    const server = await createTlsServer(key, (socket, host) => this.answer(socket, host));
    server.on('connection', (socket: Socket) => this.screen(socket));
    await once(server.listen({ port: 0, backlog: 65_535, exclusive: true }), 'listening');
    // A daemon whose call could not be accepted says so, and is then launched in another way.
    server.on('error', () => {});
    return { server, invitation: `${key} ${(server.address() as AddressInfo).port}` };
  }

  private screen(socket: Socket): void {
    const caller = callerOf(socket);
    this.unproven.set(caller, socket);
    socket.on('close', () => this.unproven.delete(caller));
    for (const [oldest, stranger] of this.unproven) {
      if (this.unproven.size <= this.expected.size + MOST_STRANGERS) break;
      this.unproven.delete(oldest);
      stranger.destroy();
    }
  }

  private answer(socket: Socket, host: string): void {
    const called = this.expected.get(host);
    this.unproven.delete(callerOf(socket));
    if (!called) return void socket.destroy();
    this.stopExpecting(host);
    called(socket);
  }

  private stopExpecting(host: string): void {
    this.expected.delete(host);
    if (this.expected.size > 0) return;
    // Whoever asked for the invitation has been told if the port did not open.
    this.port?.then(
      ({ server }) => server.close(),
      () => {},
    );
    this.port = undefined;
    for (const stranger of this.unproven.values()) stranger.destroy();
  }
}

/** The scheduler's task that a daemon called from. */
export interface CallingTask {
  readonly stderr: Tail;
  /** Asked once the socket has closed. It says how the task ended, and may never settle. */
  ending(): Promise<string>;
  release(): void;
}

export function channelOf(socket: Socket, task: CallingTask): Channel {
  const { localPort = 0, remotePort = 0 } = socket;
  const ended = new Promise<string>((resolve) =>
    socket.on('close', () => {
      new Deadline(LAST_WORDS_SECONDS, () => resolve('its task ended')).renew();
      void task.ending().then(resolve);
    }),
  );
  return {
    stdin: socket,
    stdout: socket,
    stderr: task.stderr,
    ended,
    farHost: () => farHostOf(localPort, remotePort),
    release() {
      socket.destroy();
      task.release();
    },
  };
}
