// Tests the link between two ranks, of which the lower leads.

import type { Operation } from '../progress/operation.ts';
import type { Session } from '../session.ts';

/** One byte; a message of several packets, which finds a wrong MTU; and one that goes by rendezvous. */
const SIZES = [1, 8256, 1024 * 1024];
const PINGS = 50;

/** Resolves to the median one-way latency in microseconds, as the leader saw it. */
export async function probe({ messenger, waiter, identity }: Session, peer: number): Promise<number> {
  const leads = identity.rank < peer;
  const finished = (operation: Operation): Promise<void> => waiter.promise(operation, () => {});

  async function roundTrip(size: number): Promise<number> {
    const sent = Buffer.alloc(size, `${size} bytes of a test pattern`);
    const received = Buffer.alloc(size);
    const started = performance.now();
    if (leads) await finished(messenger.send(peer, 0, sent));
    await finished(messenger.receive(peer, 0, received));
    if (!leads) await finished(messenger.send(peer, 0, sent));
    const took = performance.now() - started;
    if (!received.equals(sent)) throw new Error(`a message of ${size} bytes arrived damaged`);
    return took;
  }

  for (const size of SIZES) await roundTrip(size);
  const times: number[] = [];
  while (times.length < PINGS) times.push(await roundTrip(1));
  return (times.sort((a, b) => a - b)[PINGS / 2]! * 1000) / 2;
}
