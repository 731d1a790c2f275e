// One open device: its buffers, its shared receive queue, and the completions of all its queue pairs.

import { defined } from '../../../core/assert.ts';
import { UserError } from '../../../core/user-error.ts';
import type { Poller } from '../../progress/reactor.ts';
import { errorText, must } from '../../system.ts';
import type { TransportContext } from '../transport.ts';
import { describeStatus, FLUSHED, verbs, type DeviceInfo } from './addon.ts';
import { RESERVED_PER_PEER } from './credits.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import type { LockedMemory } from './memlock.ts';
import { Pool } from './pool.ts';

export interface LaneOwner {
  laneIsUp(): void;
  /** A length of zero is a send that only returns credit. */
  received(buffer: Buffer, length: number): void;
  settleCredit(wasFrame: boolean, returned: number): void;
}

/** What a device needs of a lane that has a queue pair on it. */
export interface DeviceLane {
  readonly owner: LaneOwner;
  readonly peer: ModexEntry;
  lose(blame: 'link' | 'consequence', problem: string): void;
  destroyQueuePair(): void;
}

export const BUFFER_SIZE = 12 * 1024;
const SEND_BUFFERS = 48;
/** Receive buffers are registered this many at a time. */
const SLAB = 32;
/** Receive buffers beyond each peer's own, which go to the peers that send most. */
const SPARE = 128;
const READ_SIZE = 256 * 1024;
export const READ_BUFFERS = 4;
/** The most sends and reads under way. With the receives, that is all that the completion queue must hold. */
const MOST_POSTED = 256;

/** Set in the id of a receive, whose other bits are its buffer's index. */
const RECEIVE = 2 ** 30;
const BATCH = 32;
const FIELDS = 6;
/** IBV_EVENT_CQ_ERR, _DEVICE_FATAL and _SRQ_ERR. */
const FATAL_EVENTS = [0, 8, 14];

export class Device implements Poller {
  readonly sends: Pool;
  readonly reads: Pool;
  /** By queue pair number. */
  readonly lanes = new Map<number, DeviceLane>();
  /** Each is called once, when some send or read has finished. */
  readonly waitingForRoom = new Set<() => void>();
  private readonly receives: Pool;
  private readonly receiveLimit: number;
  private promised = 0;
  private spare = SPARE;
  private readonly posted = new Map<number, (succeeded: boolean) => void>();
  private nextId = 0;
  private readonly completions = new Uint32Array(BATCH * FIELDS);
  private armed = false;
  private broken = false;

  constructor(
    private readonly context: TransportContext,
    readonly name: string,
    readonly info: DeviceInfo,
    readonly locked: LockedMemory,
  ) {
    const wanted = context.size * RESERVED_PER_PEER + SPARE + SLAB;
    this.receiveLimit = Math.min(wanted, info.maxReceives, info.maxCompletions - MOST_POSTED);
    this.sends = new Pool(info, locked, BUFFER_SIZE);
    this.receives = new Pool(info, locked, BUFFER_SIZE);
    this.reads = new Pool(info, locked, READ_SIZE);
    must(
      verbs.createQueues(info.handle, this.receiveLimit + MOST_POSTED, this.receiveLimit),
      `create the queues of ${name}`,
    );
    const problem = this.sends.grow(SEND_BUFFERS) ?? this.postSlab();
    if (problem) throw new UserError(`device ${name}: ${problem}`);
  }

  start(): void {
    const { reactor } = this.context;
    reactor.addPoller(this);
    reactor.watch(this.info.asyncFd, () => this.handleAsyncEvent());
    reactor.watch(this.info.completionFd, () => {
      verbs.takeNotifications(this.info.handle);
      this.armed = false;
    });
  }

  /** Makes sure of `count` more posted receives than have been promised so far, or says why not. */
  promiseReceives(count: number): string | undefined {
    while (this.receives.slots.length < this.promised + count) {
      const problem = this.postSlab();
      if (problem) return problem;
    }
    this.promised += count;
    return undefined;
  }

  /** Never takes the locked memory that a new peer would need. */
  promiseSpare(count: number): boolean {
    const affordable = this.locked.inPools + SLAB * BUFFER_SIZE <= this.locked.limit / 2;
    if (count > this.spare || !affordable || this.promiseReceives(count)) return false;
    this.spare -= count;
    return true;
  }

  get hasRoom(): boolean {
    return this.posted.size < MOST_POSTED;
  }

  /** Returns the id for a send or read that is about to be posted. */
  track(done: (succeeded: boolean) => void): number {
    this.nextId = (this.nextId + 1) % RECEIVE;
    this.posted.set(this.nextId, done);
    return this.nextId;
  }

  poll(): boolean {
    if (this.lanes.size === 0 || this.broken) return false;
    const count = verbs.pollCompletions(this.info.handle, this.completions, BATCH);
    if (count < 0) this.fail(`ibv_poll_cq returned ${count}`);
    for (let index = 0; index < count; index++) this.complete(index * FIELDS);
    return count > 0;
  }

  arm(): void {
    if (this.armed) return;
    this.armed = true;
    const result = verbs.requestNotification(this.info.handle);
    if (result < 0) this.fail(`ibv_req_notify_cq: ${errorText(result)}`);
  }

  /** Queue pairs go first: once they are gone, nothing touches the buffers. */
  close(): void {
    for (const lane of [...this.lanes.values()]) lane.destroyQueuePair();
    for (const pool of [this.sends, this.receives, this.reads]) pool.close();
    for (const fd of [this.info.asyncFd, this.info.completionFd]) this.context.reactor.forget(fd);
    verbs.closeDevice(this.info.handle);
  }

  private complete(at: number): void {
    const { completions } = this;
    const id = completions[at]!;
    const status = completions[at + 1]!;
    const lane = this.lanes.get(completions[at + 2]!);
    if (status !== 0)
      lane?.lose(status === FLUSHED ? 'consequence' : 'link', describeStatus(status, completions[at + 5]!));
    if (id >= RECEIVE) {
      const owner = status === 0 ? lane?.owner : undefined;
      owner?.received(defined(this.receives.slots[id - RECEIVE]).bytes, completions[at + 3]!);
      // Only now that the buffer is back may the peer be given credit for it.
      this.postReceive(id - RECEIVE);
      owner?.settleCredit(completions[at + 3]! > 0, completions[at + 4]!);
      return;
    }
    defined(this.posted.get(id))(status === 0);
    this.posted.delete(id);
    if (this.waitingForRoom.size === 0) return;
    for (const resume of [...this.waitingForRoom]) if (this.waitingForRoom.delete(resume)) resume();
  }

  private postSlab(): string | undefined {
    const count = Math.min(SLAB, this.receiveLimit - this.receives.slots.length);
    if (count === 0) return `its shared receive queue is full at ${this.receiveLimit} buffers`;
    const problem = this.receives.grow(count);
    for (const { index } of this.receives.free.splice(0)) this.postReceive(index);
    return problem;
  }

  private postReceive(index: number): void {
    const { address, key } = defined(this.receives.slots[index]);
    const result = verbs.postReceive(this.info.handle, RECEIVE + index, address, BUFFER_SIZE, key);
    if (result < 0) this.fail(`ibv_post_srq_recv: ${errorText(result)}`);
  }

  private handleAsyncEvent(): void {
    const event = verbs.nextAsyncEvent(this.info.handle);
    if (!event) return;
    this.context.trace(5, `device ${this.name}: ${event.text}`);
    if (FATAL_EVENTS.includes(event.type)) this.fail(event.text);
    // Whoever posted the request that broke it gets a completion, which says more.
    else this.lanes.get(event.brokenQueuePair ?? -1)?.lose('consequence', event.text);
  }

  private fail(why: string): void {
    if (this.broken) return;
    this.broken = true;
    const details = [`device ${this.name}: ${why}`];
    for (const { peer } of this.lanes.values())
      this.context.fail({ blame: 'local', peer, what: 'lost', details });
    if (this.lanes.size === 0) this.context.fail({ blame: 'local', what: 'lost a device', details });
  }
}
