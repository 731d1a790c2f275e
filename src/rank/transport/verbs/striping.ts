// Large messages. The sender registers its array for as long as the message is on offer, and never caches
// that: the address may soon belong to other memory. The receiver reads it piece by piece, on whichever lane
// has a buffer free, so each rail carries what it can. If either cannot lock memory, frames do the job.

import { defined } from '../../../core/assert.ts';
import { copyBytes } from '../../bytes.ts';
import type { Offer } from '../transport.ts';
import { verbs, type Region } from './addon.ts';
import { READ_BUFFERS } from './device.ts';
import type { Lane } from './lane.ts';

/** Below this, registering costs more than copying into a few frames. */
const READ_FROM = 64 * 1024;

/** The key is the address, then a remote key for each lane. */
export function offerOver(lanes: readonly Lane[], bytes: Uint8Array): Offer | undefined {
  const { locked } = defined(lanes[0]).rail.device;
  const cost = bytes.length * lanes.length;
  // The other half stays free for the buffers of peers that are yet to connect.
  if (bytes.length < READ_FROM || locked.offered + cost > (locked.limit - locked.inPools) / 2)
    return undefined;
  const tried = lanes.map(({ rail }) =>
    verbs.registerMemory(rail.device.info.handle, bytes, bytes.length, 1),
  );
  const regions = tried.filter((region): region is Region => typeof region !== 'number');
  locked.offered += cost;
  const withdraw = (): void => {
    locked.offered -= cost;
    for (const { handle } of regions) verbs.deregisterMemory(handle);
  };
  if (regions.length < lanes.length) return void withdraw();
  return { key: [defined(regions[0]).address, ...regions.map(({ remoteKey }) => remoteKey)], withdraw };
}

interface Fetch {
  readonly key: readonly number[];
  readonly into: Uint8Array;
  readonly size: number;
  readonly done: (fetched: boolean) => void;
  requested: number;
  arrived: number;
}

export class StripedReader {
  /** Those with pieces still to ask for. */
  private readonly fetches = new Set<Fetch>();
  private turn = 0;

  constructor(private readonly lanes: readonly Lane[]) {}

  fetch(key: readonly number[], into: Uint8Array, done: (fetched: boolean) => void): void {
    for (const { reads } of this.lanes.map(({ rail }) => rail.device))
      if (reads.slots.length === 0 && reads.grow(READ_BUFFERS)) return done(false);
    this.fetches.add({ key, into, size: into.length, done, requested: 0, arrived: 0 });
    this.resume();
  }

  readonly resume = (): void => {
    const { lanes } = this;
    if (!lanes.every(({ up }) => up)) return;
    for (const fetch of this.fetches) {
      for (let full = 0; fetch.requested < fetch.size;) {
        this.turn = (this.turn + 1) % lanes.length;
        full = this.readPiece(fetch, this.turn) ? 0 : full + 1;
        if (full === lanes.length) return;
      }
      this.fetches.delete(fetch);
    }
  };

  private readPiece(fetch: Fetch, index: number): boolean {
    const lane = this.lanes[index]!;
    const { device, portInfo } = lane.rail;
    const slot = lane.hasRoom ? device.reads.free.pop() : undefined;
    if (!slot) {
      device.waitingForRoom.add(this.resume);
      return false;
    }
    const at = fetch.requested;
    const share = Math.ceil(fetch.size / this.lanes.length);
    const length = Math.min(fetch.size - at, share, slot.bytes.length, portInfo.maxMessage);
    fetch.requested += length;
    lane.read(slot, length, fetch.key[0]! + at, fetch.key[1 + index]!, (succeeded) => {
      // The layer above reports an array that has been detached meanwhile.
      if (succeeded && fetch.into.length === fetch.size) copyBytes(slot.bytes, 0, length, fetch.into, at);
      device.reads.free.push(slot);
      if (succeeded && (fetch.arrived += length) === fetch.size) fetch.done(true);
    });
    return true;
  }
}
