// Copies of Node.js from host to host: those that this daemon asks its children for, and those that it makes.

import type { HostAddress } from '../core/host.ts';
import type { Vpid } from '../core/ids.ts';
import type { Cancel, Clock, CopyDone, DaemonLauncher } from '../core/io.ts';
import type { Payload } from '../core/payload.ts';
import { deadline, every } from '../core/timers.ts';
import type { Router } from '../routed/router.ts';
import type { Of } from '../wire/messages.ts';

/** A child that is stopped keeps its link, and must not hold up another host's launch for good. */
const SILENT_MS = 10_000;
const SIGN_OF_LIFE_MS = 2000;

interface Request {
  readonly child: Vpid;
  readonly done: CopyDone;
  stopWaiting?: Cancel;
}

export class PeerCopies {
  private readonly asked = new Map<number, Request>();
  private readonly making = new Set<Cancel>();
  private lastId = 0;

  constructor(
    private readonly router: Router,
    private readonly clock: Clock,
    private readonly launcher: DaemonLauncher,
  ) {}

  ask(child: Vpid, host: HostAddress, payloads: readonly Payload[], done: CopyDone): void {
    if (!this.router.children.has(child)) return done('its daemon has gone');
    const id = ++this.lastId;
    this.asked.set(id, { child, done });
    this.awaitAnswer(id);
    this.router.toChildren([child], { type: 'copy_payloads', id, host, payloads });
  }

  receive(message: Of<'copy_payloads' | 'copy_goes_on' | 'payloads_copied'>): void {
    switch (message.type) {
      case 'copy_payloads':
        return this.make(message);
      case 'copy_goes_on':
        return this.awaitAnswer(message.id);
      case 'payloads_copied':
        return this.answer(message.id, message.problem);
    }
  }

  childClosed(closed: Vpid, reason: string): void {
    for (const [id, { child }] of this.asked) if (child === closed) this.answer(id, reason);
  }

  cancelAll(): void {
    for (const cancel of this.making) cancel();
  }

  private awaitAnswer(id: number): void {
    const request = this.asked.get(id);
    if (!request) return;
    request.stopWaiting?.();
    request.stopWaiting = deadline(this.clock, SILENT_MS, () => this.answer(id, 'its daemon is silent'));
  }

  private answer(id: number, problem?: string): void {
    const request = this.asked.get(id);
    this.asked.delete(id);
    request?.stopWaiting?.();
    request?.done(problem);
  }

  private make({ id, host, payloads }: Of<'copy_payloads'>): void {
    const { router } = this;
    router.trace.plm?.(1, `sending Node.js to ${host.name}`);
    const stopSigns = every(this.clock, SIGN_OF_LIFE_MS, () => router.toParent({ type: 'copy_goes_on', id }));
    const stopCopy = this.launcher.copy(host, payloads, (problem) => {
      stop();
      router.toParent({ type: 'payloads_copied', id, problem });
    });
    const stop = (): void => {
      this.making.delete(stop);
      stopSigns();
      stopCopy();
    };
    this.making.add(stop);
  }
}
