// One daemon's place in the tree. It learns who is below each child from the check-ins that pass up.

import { HNP_VPID, type Vpid } from '../core/ids.ts';
import type { ByteStream, Cancel, Clock } from '../core/io.ts';
import { obtain } from '../core/keyed.ts';
import { RUNTIME_PARAMS } from '../core/params/runtime.ts';
import { contains, type Ranges } from '../core/ranges.ts';
import { TraceGate, type Trace } from '../core/trace.ts';
import type { DaemonMessage, HnpMessage, Message } from '../wire/messages.ts';
import { decodePacket, encodePacket, laneOf, type Route } from '../wire/packet.ts';
import { watchLink } from './heartbeat.ts';
import { Link } from './link.ts';

export interface RouterEvents {
  /** `child` is the link that it came up by, if it did. */
  deliver(message: Message, child?: Vpid): void;
  checkedIn(child: Vpid): void;
  /** `subtree` is every daemon that was reached through the child. */
  childClosed(child: Vpid, reason: string, subtree: readonly Vpid[], silentMs: number): void;
  parentClosed(reason: string): void;
}

export class Router {
  vpid: Vpid = HNP_VPID;
  trace: Trace = {};
  /** Every descendant, with the child that leads to it. */
  readonly routes = new Map<Vpid, Vpid>();
  /** The same for the daemons that have been lost. */
  readonly closedRoutes = new Map<Vpid, Vpid>();
  readonly children = new Map<Vpid, Link>();
  parent?: Link;
  /** The same routes, by child. */
  private readonly subtrees = new Map<Vpid, Vpid[]>();
  private readonly traceGate = new TraceGate();
  private deadAfterMs = RUNTIME_PARAMS.routed_dead_after.default * 1000;
  private unwatchParent?: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly events: RouterEvents,
  ) {}

  attachParent(stream: ByteStream): void {
    this.parent = new Link(stream, this.clock, {
      message: (bytes) => this.receive(bytes),
      closed: (reason) => {
        this.unwatchParent?.();
        this.events.parentClosed(reason);
      },
    });
    // From the start, since the cable may be pulled before the welcome gets here.
    this.unwatchParent = watchLink(this.parent, this.clock, this.deadAfterMs);
    this.parent.open();
  }

  settle(vpid: Vpid, deadAfterMs: number, trace: Trace): void {
    this.vpid = vpid;
    this.deadAfterMs = deadAfterMs;
    this.trace = trace;
    this.unwatchParent?.();
    if (this.parent) this.unwatchParent = watchLink(this.parent, this.clock, deadAfterMs);
  }

  attachChild(child: Vpid, stream: ByteStream): void {
    const link: Link = new Link(stream, this.clock, {
      message: (bytes) => this.receive(bytes, child),
      closed: (reason) => {
        unwatch();
        this.children.delete(child);
        this.trace.routed?.(1, `link to daemon ${child} closed: ${reason}`);
        const subtree = this.subtrees.get(child) ?? [];
        this.subtrees.delete(child);
        for (const vpid of subtree) {
          this.routes.delete(vpid);
          this.closedRoutes.set(vpid, child);
        }
        this.events.childClosed(child, reason, subtree, link.silentMs);
      },
    });
    const unwatch = watchLink(link, this.clock, this.deadAfterMs);
    this.children.set(child, link);
    link.open();
  }

  report(message: HnpMessage): void {
    this.send(HNP_VPID, message);
  }

  /** A message for a daemon that has been lost is dropped. */
  send(to: Vpid, message: Message): void {
    if (to === this.vpid) this.clock.soon(() => this.events.deliver(message));
    else this.pass(to, message, encodePacket(to, message));
  }

  /** From the HNP to each of these daemons, which must include their own ancestors. */
  xcast(to: Ranges, message: DaemonMessage): void {
    this.relay(to, message, () => encodePacket(to, message));
    this.send(this.vpid, message);
  }

  toParent(message: Message): void {
    this.parent?.send(laneOf(message), encodePacket(null, message));
  }

  toChildren(children: Iterable<Vpid>, message: DaemonMessage): void {
    let bytes: Uint8Array | undefined;
    for (const child of children)
      this.children.get(child)?.send(laneOf(message), (bytes ??= encodePacket(null, message)));
  }

  private pass(to: Vpid, message: Message, bytes: Uint8Array): void {
    const link = this.linkTo(to);
    if (!link) return;
    if (message.type === 'trace') {
      const tellOfLoss = (text: string): void =>
        link.send(laneOf(message), encodePacket(to, { ...message, topic: 'routed', vpid: this.vpid, text }));
      if (!this.traceGate.admits(link.backlog, tellOfLoss)) return;
    }
    link.send(laneOf(message), bytes);
  }

  private linkTo(vpid: Vpid): Link | undefined {
    const child = this.routes.get(vpid);
    return child === undefined ? this.parent : this.children.get(child);
  }

  private relay(to: Ranges, message: Message, encoded: () => Uint8Array): void {
    const say = message.type === 'add_local_procs' ? this.trace.daemons : undefined;
    say?.(1, 'orted_cmd: received add_local_procs');
    let bytes: Uint8Array | undefined;
    for (const [child, link] of this.children) {
      if (!contains(to, child)) continue;
      say?.(1, `orte:daemon:send_relay sending relay msg to ${child}`);
      link.send(laneOf(message), (bytes ??= encoded()));
    }
    if (!bytes) say?.(1, 'orte:daemon:send_relay - recipient list is empty!');
  }

  private receive(bytes: Uint8Array, child?: Vpid): void {
    const [route, message] = decodePacket(bytes);
    if (child !== undefined) this.learn(message, child);
    if (message.type !== 'trace') this.trace.routed?.(10, `${message.type} from ${child ?? 'the parent'}`);
    if (this.forward(route, message, bytes, child)) this.events.deliver(message, child);
  }

  /** Returns whether the message is for this daemon too. */
  private forward(route: Route, message: Message, bytes: Uint8Array, child?: Vpid): boolean {
    if (route === null || route === this.vpid) return true;
    if (typeof route !== 'number') {
      this.relay(route, message, () => bytes);
      return true;
    }
    // What came down for a daemon that we have lost must not go back up.
    if (child !== undefined || this.routes.has(route)) this.pass(route, message, bytes);
    return false;
  }

  private learn(message: Message, child: Vpid): void {
    if (message.type !== 'check_in') return;
    this.routes.set(message.vpid, child);
    obtain(this.subtrees, child, () => []).push(message.vpid);
    if (message.vpid === child) this.events.checkedIn(child);
    this.trace.routed?.(5, `route to daemon ${message.vpid} is through ${child}`);
  }
}
