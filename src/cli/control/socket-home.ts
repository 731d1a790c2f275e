// Keeps a control socket reachable. A shepherd keeps its directory, so that even SIGKILL leaves no file.
// If a cleaner of /tmp removes that, the socket moves to a new one.

import { createServer, type Server, type Socket } from 'node:net';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { Files } from '../../core/files.ts';
import { readFront } from '../../core/front.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { randomHex } from '../../core/random.ts';
import { Scope, stackOf } from '../../core/scope.ts';
import { UserError } from '../../core/user-error.ts';
import type { Shepherd, HostServices } from '../../odls/host-services.ts';
import { CONTROL_ROOT, SOCKET_CHECK_MS } from './protocol.ts';

const ignore = (): void => {};
/** This shepherd starts no process, so it has none of this to tell. */
const NO_PROCESSES = {
  started: ignore,
  notStarted: ignore,
  signalled: ignore,
  clientGone: ignore,
  exited: ignore,
  empty: ignore,
  removed: ignore,
};

/** One directory with a socket in it. */
class SocketDirectory {
  readonly listening: Promise<ByteText>;
  private readonly removed: Promise<void>;
  private readonly server: Server;
  private shepherd?: Shepherd;

  constructor(host: HostServices, name: string, serve: (socket: Socket) => void) {
    let done = ignore;
    this.removed = new Promise((resolve) => (done = resolve));
    this.server = createServer(serve);
    this.listening = new Promise((resolve, reject) => {
      const fail = ({ reason }: { reason: string }): void => reject(new UserError(reason));
      const ready = ({ tmpDir }: { tmpDir: ByteText }): void => {
        const path: ByteText = `${tmpDir}/${name}`;
        this.server.listen({ path: readable(path), exclusive: true }, () => resolve(path));
      };
      this.server.on('error', ({ message }) => fail({ reason: message }));
      this.shepherd = host.openShepherd(
        randomHex(8),
        new Scope(nodeClock, (error) => fail({ reason: stackOf(error) })),
        { ...NO_PROCESSES, ready, broken: fail, done },
        {
          connected: (channel) => this.shepherd?.close(channel),
          data: ignore,
          wrote: ignore,
          closed: ignore,
        },
      );
      this.shepherd.openSession(CONTROL_ROOT, readFront().setup);
    });
  }

  close(): Promise<void> {
    this.server.close();
    if (!this.shepherd) return Promise.resolve();
    this.shepherd.finish({ kill: true, failed: false });
    return this.removed;
  }
}

export class SocketHome {
  private directory: SocketDirectory;
  private readonly files = new Files();
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly host: HostServices,
    private readonly name: string,
    private readonly serve: (socket: Socket) => void,
  ) {
    this.directory = new SocketDirectory(host, name, serve);
    void this.watch();
  }

  /** The socket's path. Rejects with a UserError if there can be none. */
  get listening(): Promise<ByteText> {
    return this.directory.listening;
  }

  close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    return this.directory.close();
  }

  private async watch(): Promise<void> {
    let hasListened = false;
    while (!this.isClosed) {
      const path = await this.listening.catch(() => undefined);
      hasListened ||= path !== undefined;
      if (!hasListened) return;
      await new Promise((resolve) => (this.timer = setTimeout(resolve, SOCKET_CHECK_MS)));
      const isThere = path !== undefined && (await this.files.stat(path))?.isSocket();
      if (isThere || this.isClosed) continue;
      const old = this.directory;
      this.directory = new SocketDirectory(this.host, this.name, this.serve);
      // While the old socket is bound, orte-ps knows to wait for the new one.
      await this.listening.catch(ignore);
      void old.close();
    }
  }
}
