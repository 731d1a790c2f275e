// One reliable connection: from one of our rails to one of a peer's.

import { constants } from 'node:os';
import { defined } from '../../../core/assert.ts';
import { errorText } from '../../system.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import { lostLink, type TransportContext } from '../transport.ts';
import { verbs, type QueuePair, type Settings } from './addon.ts';
import { LARGEST_WINDOW } from './credits.ts';
import { READ_BUFFERS, type Device, type DeviceLane, type LaneOwner } from './device.ts';
import type { FoundRail } from './discover.ts';
import type { PoolBuffer } from './pool.ts';
import { settingsFor, type RailAddress } from './rails.ts';

const DEPTH = LARGEST_WINDOW + READ_BUFFERS + 2;
const INLINE = 128;

export interface Rail extends FoundRail {
  readonly device: Device;
}

/** A way to connect lanes. Either end may begin, and both may at once. */
export interface Connector {
  /** Expects the peer to connect these, and returns how to begin it from here. */
  add(lanes: readonly Lane[]): () => void;
  close(): void;
}

export const QUEUE_PAIR_HINT =
  'the device or the cgroup (rdma.max) may be out of queue pairs; use fewer ranks on a host';

export class Lane implements DeviceLane {
  queuePair: QueuePair | undefined;
  up = false;
  readonly settings: Settings;
  private posted = 0;
  private completed = 0;
  private watched = false;
  private readonly reported = new Set<string>();

  constructor(
    private readonly context: TransportContext,
    readonly owner: LaneOwner,
    readonly peer: ModexEntry,
    readonly rail: Rail,
    readonly remote: RailAddress,
  ) {
    this.settings = settingsFor(rail.contact, remote, context.params);
  }

  describe(problem: string): string {
    return `device ${this.rail.contact.name} to ${this.remote.name}: ${problem}`;
  }

  createQueuePair(): QueuePair | number {
    const { device } = this.rail;
    let made = verbs.createQueuePair(device.info.handle, DEPTH, INLINE);
    // Verbs has no way to ask how much a device can send inline.
    if (made === -constants.errno.EINVAL) made = verbs.createQueuePair(device.info.handle, DEPTH, 0);
    if (typeof made !== 'number') {
      this.queuePair = made;
      device.lanes.set(made.number, this);
    }
    return made;
  }

  destroyQueuePair(): void {
    if (!this.queuePair) return;
    this.rail.device.lanes.delete(this.queuePair.number);
    verbs.destroyQueuePair(this.queuePair.handle);
    this.queuePair = undefined;
  }

  connected(): void {
    this.up = true;
    this.context.trace(5, `rank ${this.peer.rank}: ${this.describe('connected')}`);
    this.owner.laneIsUp();
  }

  /** A device frees a place in the send queue only on completion, and need not say when it is overrun. */
  get hasRoom(): boolean {
    return this.posted < DEPTH && this.reported.size === 0 && this.rail.device.hasRoom;
  }

  /** With no slot, the send is empty. The slot goes back to its pool afterwards. */
  send(slot: PoolBuffer | undefined, length: number, credit: number): void {
    const { handle, inlineLimit } = defined(this.queuePair);
    const id = this.track(() => {
      if (slot) this.rail.device.sends.free.push(slot);
    });
    this.check(
      verbs.postSend(
        handle,
        id,
        slot?.address ?? 0,
        length,
        slot?.key ?? 0,
        credit,
        length <= inlineLimit ? 1 : 0,
      ),
    );
  }

  read(
    slot: PoolBuffer,
    length: number,
    address: number,
    key: number,
    done: (succeeded: boolean) => void,
  ): void {
    this.check(
      verbs.postRead(
        defined(this.queuePair).handle,
        this.track(done),
        slot.address,
        length,
        slot.key,
        address,
        key,
      ),
    );
  }

  /** An error is followed by a flush of all else that was posted, and only the first of each says anything. */
  lose(blame: 'link' | 'consequence', problem: string): void {
    if (this.reported.has(blame) || this.reported.has('link')) return;
    this.reported.add(blame);
    this.context.fail(lostLink(blame, this.peer, this.describe(problem)));
  }

  private track(done: (succeeded: boolean) => void): number {
    this.posted++;
    if (!this.watched) this.watchForStall();
    return this.rail.device.track((succeeded) => {
      this.posted--;
      this.completed++;
      done(succeeded);
    });
  }

  /** Work completes whatever the peer's process is doing, if only with an error. Some devices never give up. */
  private watchForStall(): void {
    const { settings, completed, context } = this;
    // A device may take four times the nominal wait for each try.
    const retrying = 4 * (settings.retryCount + 1) * 4.096e-6 * 2 ** settings.ackTimeout;
    const seconds = Math.ceil(retrying + context.params.btl_base_connect_timeout);
    this.watched = true;
    context.reactor.after(seconds * 1000, () => {
      while (this.completed === completed && this.rail.device.poll());
      if (this.completed === completed) this.lose('link', `no completion in ${seconds} s`);
      else if (this.posted > 0) this.watchForStall();
      else this.watched = false;
    });
  }

  private check(result: number): void {
    // Mostly the queue pair has broken, and its completion, which says why, is still to be polled.
    if (result < 0) this.lose('consequence', `ibv_post_send: ${errorText(result)}`);
  }
}
