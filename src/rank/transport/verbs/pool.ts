// Registered memory that the transport owns, cut into buffers of one size. The device writes nowhere else,
// so no array that a user detaches or frees can be damaged by it.

import { errorText, mapAndClose, system } from '../../system.ts';
import { verbs, type DeviceInfo, type Region } from './addon.ts';
import { inKib, type LockedMemory } from './memlock.ts';

export interface PoolBuffer {
  /** Its place in the pool. */
  readonly index: number;
  readonly bytes: Buffer;
  readonly address: number;
  readonly key: number;
}

export class Pool {
  readonly slots: PoolBuffer[] = [];
  readonly free: PoolBuffer[] = [];
  private readonly regions: Region[] = [];

  constructor(
    private readonly device: DeviceInfo,
    private readonly locked: LockedMemory,
    readonly slotSize: number,
  ) {}

  /** Returns why not, if it cannot. The pages are mapped shared, which keeps them in place across a fork. */
  grow(count: number): string | undefined {
    const size = count * this.slotSize;
    const memory = mapAndClose(system.memoryCreate(size));
    if (typeof memory === 'number') return `could not map ${inKib(size)}: ${errorText(memory)}`;
    const region = verbs.registerMemory(this.device.handle, new Uint8Array(memory), size, 0);
    if (typeof region === 'number') return this.locked.explain(region, size);
    this.regions.push(region);
    this.locked.inPools += size;
    for (let at = 0; at < size; at += this.slotSize) {
      const bytes = Buffer.from(memory, at, this.slotSize);
      const slot = { index: this.slots.length, bytes, address: region.address + at, key: region.localKey };
      this.slots.push(slot);
      this.free.push(slot);
    }
    return undefined;
  }

  close(): void {
    for (const region of this.regions) verbs.deregisterMemory(region.handle);
  }
}
