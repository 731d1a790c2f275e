// The socket to one job's shepherd process, which the root shepherd forks when we connect.

import { connect, type Socket } from 'node:net';
import type { Scope } from '../core/scope.ts';
import { coalesce } from '../core/timers.ts';
import {
  createEventReader,
  encodeCommands,
  type CommandFrame,
  type ShepherdCommand,
  type ShepherdEvent,
} from './shepherd-protocol.ts';

export interface ConnectionEvents {
  event(event: ShepherdEvent, id: number, payload: Uint8Array): void;
  /** Unless `destroy` was called. */
  closed(error?: Error): void;
}

export class ShepherdConnection {
  private readonly socket: Socket;
  private readonly outbox: CommandFrame[] = [];
  private readonly flushSoon: () => void;
  private destroyed = false;

  constructor(address: string, scope: Scope, events: ConnectionEvents) {
    this.flushSoon = coalesce(scope, () => this.flush());
    const onread = createEventReader((event, id, payload) =>
      scope.run(() => events.event(event, id, payload)),
    );
    let failure: Error | undefined;
    this.socket = connect({ path: `\0${address}`, onread });
    this.socket.on('error', (error: NodeJS.ErrnoException) => {
      if (error.syscall === 'connect') failure = error;
    });
    this.socket.on('close', () => {
      if (!this.destroyed) scope.run(() => events.closed(failure));
    });
  }

  /** The commands of one turn of the event loop share a write. */
  send(command: ShepherdCommand, id: number, ...payload: Uint8Array[]): void {
    this.outbox.push({ command, id, payload });
    this.flushSoon();
  }

  flush(): void {
    const commands = this.outbox.splice(0);
    if (commands.length > 0 && this.socket.writable) this.socket.write(encodeCommands(commands));
  }

  /** The shepherd takes this for the daemon's end. */
  end(): void {
    this.flush();
    this.socket.end();
  }

  destroy(): void {
    this.destroyed = true;
    this.socket.destroy();
  }
}
