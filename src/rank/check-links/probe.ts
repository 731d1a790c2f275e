// Plays ping-pong with one rank. The side that leads sends first, and so is the one that connects.

import { defined } from '../../core/assert.ts';
import type { Messenger } from '../messages/messenger.ts';
import type { Waiter } from '../progress/waiter.ts';

/** One byte; a message of several packets, which finds a wrong MTU; and one that goes by rendezvous. */
const SIZES = [1, 8256, 1024 * 1024];
const PINGS = 50;

export class Probe {
  constructor(
    private readonly messenger: Messenger,
    private readonly waiter: Waiter,
    private readonly peer: number,
    private readonly leads: boolean,
  ) {}

  async tryEverySize(): Promise<void> {
    for (const size of SIZES) await this.roundTrip(size);
  }

  /** The median, one way, in microseconds. */
  async latency(): Promise<number> {
    const times: number[] = [];
    while (times.length < PINGS) times.push(await this.roundTrip(1));
    return (defined(times.sort((a, b) => a - b)[PINGS / 2]) * 1000) / 2;
  }

  private async roundTrip(size: number): Promise<number> {
    const { messenger, waiter, peer, leads } = this;
    const sent = Buffer.alloc(size, `${size} bytes of a test pattern`);
    const received = Buffer.alloc(size);
    const started = performance.now();
    if (leads) await waiter.promise(() => messenger.send(peer, 0, sent));
    await waiter.promise(() => messenger.receive(peer, 0, received));
    if (!leads) await waiter.promise(() => messenger.send(peer, 0, sent));
    const took = performance.now() - started;
    if (!received.equals(sent)) throw new Error(`a message of ${size} bytes arrived damaged`);
    return took;
  }
}
