// Decides how each host that lacks a payload gets it. The first is sent it alone. Hosts often share a home, so the
// rest then look in their caches again. Those that still lack it get it from a peer, which is a daemon that we have
// started from it, so the copies multiply without us. We send it to any host that a peer could not serve.

import type { HostAddress } from '../../core/host.ts';
import type { Payload } from '../../core/payload.ts';
import type { HostTry } from '../host-try.ts';

/** With more, they share one peer's bandwidth for longer. With fewer, more daemons have to load the ssh client. */
const COPIES_PER_PEER = 4;
/** Once this many more deliveries have failed than worked, no host is kept waiting for another. */
const MOST_FAILURES = 2;

/** Resolves with whether the host now has the payload. */
export type Peer = (host: HostAddress) => Promise<boolean>;

export class Distribution {
  private described: Promise<Payload> | undefined;
  /** With the copies that each has under way. */
  private readonly peers = new Map<Peer, number>();
  private first: 'none' | 'under way' | 'done' = 'none';
  private netFailures = 0;
  private readonly waiting: (() => void)[] = [];
  private readonly servedByPeer = new WeakSet<HostTry>();

  constructor(
    private readonly label: string,
    private readonly describe: () => Promise<Payload>,
  ) {}

  payload(): Promise<Payload> {
    return (this.described ??= this.describe());
  }

  /** Call each time that a host says that it lacks the payload. */
  async nextStep(host: HostAddress, hostTry: HostTry): Promise<'send' | 'look again'> {
    if (this.servedByPeer.has(hostTry) || this.netFailures >= MOST_FAILURES) return 'send';
    if (this.first === 'none') {
      this.sendFirst(hostTry);
      return 'send';
    }
    if (this.first === 'under way') {
      hostTry.standBy(`waiting for ${this.label} to reach another host`);
      await this.change();
      return 'look again';
    }
    return this.askPeer(host, hostTry);
  }

  /** `gone` settles when the peer's daemon has ended. */
  addPeer(peer: Peer, gone: Promise<unknown>): void {
    this.peers.set(peer, 0);
    this.changed();
    void gone.then(() => {
      this.peers.delete(peer);
      if (this.peers.size === 0) this.first = 'none';
      this.changed();
    });
  }

  private sendFirst(hostTry: HostTry): void {
    this.first = 'under way';
    void hostTry.outcome.then((hasStarted) => {
      this.first = hasStarted ? 'done' : 'none';
      if (!hasStarted) this.netFailures++;
      this.changed();
    });
  }

  private async askPeer(host: HostAddress, hostTry: HostTry): Promise<'send' | 'look again'> {
    if (this.peers.size === 0) return 'send';
    hostTry.standBy(`waiting for ${this.label} to come from another host`);
    const [peer] = [...this.peers].find(([, copies]) => copies < COPIES_PER_PEER) ?? [];
    if (!peer) {
      await this.change();
      return hostTry.isOver ? 'look again' : this.nextStep(host, hostTry);
    }
    this.servedByPeer.add(hostTry);
    this.countCopies(peer, 1);
    const hasWorked = await peer(host);
    this.countCopies(peer, -1);
    this.netFailures += hasWorked ? -1 : 1;
    this.changed();
    return 'look again';
  }

  private countCopies(peer: Peer, more: number): void {
    const copies = this.peers.get(peer);
    if (copies !== undefined) this.peers.set(peer, copies + more);
  }

  private change(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  private changed(): void {
    for (const wake of this.waiting.splice(0)) wake();
  }
}
