// Registered memory that the transport owns, cut into buffers of one size. The device writes nowhere else,
// so no array that a user detaches or frees can be damaged by it.

import { constants } from 'node:os';
import { errorText, mapAndClose, system } from '../../system.ts';
import { verbs, type DeviceInfo, type Region } from './addon.ts';

export interface PoolBuffer {
  /** Its place in the pool. */
  readonly index: number;
  readonly bytes: Buffer;
  readonly address: number;
  readonly key: number;
}

const inKib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;

/** A process's registrations all count against one limit. */
export class LockedMemory {
  readonly limit = verbs.raiseMemlock();
  inPools = 0;
  offered = 0;

  explain(result: number, size: number): string {
    const cause = `could not register ${inKib(size)}: ${errorText(result)}`;
    if (this.limit === Infinity || ![constants.errno.ENOMEM, constants.errno.EPERM].includes(-result))
      return cause;
    const need = 'a rank needs about 1024 KiB for each device and 72 KiB for each peer';
    return `${cause}\nthe hard memlock limit (ulimit -H -l) is ${inKib(this.limit)}, and ${need}\nraise it in /etc/security/limits.conf, or with LimitMEMLOCK for the sshd or slurmd that starts ranks`;
  }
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
