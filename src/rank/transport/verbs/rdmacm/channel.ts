// The connection manager's events, each passed to whoever holds its id, and the pace of new connections.

import { errorText, must } from '../../../system.ts';
import type { TransportContext } from '../../transport.ts';
import { verbs, type CmChannel, type CmEvent } from '../addon.ts';

export type Handler = (event: CmEvent) => void;

export function describeEvent({ name, status }: CmEvent): string {
  if (status === 0) return name;
  return `${name} (${status < 0 ? errorText(status).split(' ')[0] : `reason ${status}`})`;
}

export class Channel {
  private readonly channel = must<CmChannel>(verbs.cmOpen(), 'open the RDMA connection manager');
  private readonly handlers = new Map<number, Handler>();
  private readonly queued = new Set<() => void>();
  private readonly running = new Set<() => void>();

  constructor(
    private readonly context: TransportContext,
    requested: Handler,
  ) {
    context.reactor.watch(this.channel.fd, () => {
      for (let event; (event = verbs.cmNextEvent(this.channel.handle));)
        (event.name === 'RDMA_CM_EVENT_CONNECT_REQUEST' ? requested : this.handlers.get(event.id))?.(event);
    });
  }

  /** A new id, or minus errno. */
  bind(address: string, handler: Handler): number {
    const id = verbs.cmBind(this.channel.handle, address);
    if (id > 0) this.handle(id, handler);
    return id;
  }

  handle(id: number, handler: Handler): void {
    this.handlers.set(id, handler);
  }

  destroy(id: number): void {
    this.handlers.delete(id);
    verbs.cmDestroy(id);
  }

  /** Calls `start` when few enough others are under way: a burst of path queries is what makes them fail. */
  takeTurn(start: () => void): void {
    this.queued.add(start);
    this.startSome();
  }

  /** Also gives up a place in the queue. */
  endTurn(start: () => void): void {
    this.queued.delete(start);
    if (this.running.delete(start) && this.queued.size > 0)
      this.context.reactor.after(0, () => this.startSome());
  }

  close(): void {
    for (const id of this.handlers.keys()) this.destroy(id);
    this.context.reactor.forget(this.channel.fd);
    verbs.cmClose(this.channel.handle);
  }

  private startSome(): void {
    for (const start of this.queued) {
      if (this.running.size >= this.context.params.btl_openib_max_connecting) return;
      this.queued.delete(start);
      this.running.add(start);
      start();
    }
  }
}
