// The calls that a rank's program makes, and the checks on their arguments.

import { bytesOf, checkData, type TypedArray } from './bytes.ts';
import { allgatherv } from './collectives/allgatherv.ts';
import { allreduce } from './collectives/allreduce.ts';
import { barrier } from './collectives/barrier.ts';
import { bcast } from './collectives/bcast.ts';
import type { Group } from './collectives/group.ts';
import { foldFor, type Reduction } from './collectives/reductions.ts';
import type { Messenger } from './messages/messenger.ts';
import {
  ANY_SOURCE,
  collectiveTag,
  MAX_TAG,
  type CollectiveName,
  type Receive,
} from './messages/requests.ts';
import type { RankRuntime } from './runtime.ts';

/** What a receive got. */
export interface Status {
  readonly source: number;
  readonly tag: number;
  readonly bytes: number;
}

const statusOf = ({ source, tag, size }: Receive): Status => ({ source, tag, bytes: size });
const nothing = (): void => {};

function checkWhole(name: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  const given = typeof value === 'string' ? JSON.stringify(value) : String(value);
  throw new RangeError(`${name} must be a whole number from ${min} to ${max}, not ${given}`);
}

/** All the ranks of a job. An array given to a call belongs to that call until it has finished. */
export class World {
  readonly rank: number;
  readonly size: number;
  /** Counts from 0 on each host. */
  readonly localRank: number;
  readonly host: string;
  readonly #session: RankRuntime;
  readonly #messenger: Messenger;
  #collectives = 0;
  #finalized: Promise<void> | undefined = undefined;

  /** @internal */
  constructor(session: RankRuntime, messenger: Messenger) {
    this.#session = session;
    this.#messenger = messenger;
    ({ rank: this.rank, size: this.size, localRank: this.localRank, host: this.host } = session.identity);
  }

  /** Resolves when `data` may be changed again, which may be only once the message has been received. */
  async send(dest: number, data: TypedArray, tag = 0): Promise<void> {
    const { waiter } = this.#check('dest', dest, tag, 0);
    await waiter.promise(this.#messenger.send(dest, tag, bytesOf(data)), nothing);
  }

  /** Takes the earliest message that fits `source` and `tag`. Rejects if it is longer than `into`. */
  async recv(source: number, into: TypedArray, tag = 0): Promise<Status> {
    const { waiter } = this.#check('source', source, tag, ANY_SOURCE);
    const receive = this.#messenger.receive(source, tag, bytesOf(into));
    return await waiter.promise(receive, () => statusOf(receive));
  }

  /** `send` that blocks the event loop. */
  sendSync(dest: number, data: TypedArray, tag = 0): void {
    const { waiter } = this.#check('dest', dest, tag, 0);
    const send = this.#messenger.send(dest, tag, bytesOf(data), dest === this.rank);
    waiter.block(send, undefined);
  }

  /** `recv` that blocks the event loop. */
  recvSync(source: number, into: TypedArray, tag = 0): Status {
    const { waiter, reactor } = this.#check('source', source, tag, ANY_SOURCE);
    if ((source === this.rank || this.size === 1) && !this.#messenger.hasArrived(source, tag))
      throw new Error('recvSync would wait for ever: only this rank could send that message');
    const receive = this.#messenger.receive(source, tag, bytesOf(into));
    const link =
      source === ANY_SOURCE || reactor.streams === 0 ? undefined : this.#messenger.peer(source).link;
    // Peeking at a socket while a long message pours into it would only fight the kernel for its lock.
    waiter.block(receive, link && receive.into.length <= link.eagerLimit ? link : undefined);
    return statusOf(receive);
  }

  /** Resolves once every rank has called it. All ranks must start their collectives in the same order. */
  async barrier(): Promise<void> {
    await barrier(this.#group('barrier'));
  }

  /** Overwrites `data` with the root's, which must be as long. */
  async bcast(data: TypedArray, root = 0): Promise<void> {
    checkWhole('root', root, 0, this.size - 1);
    const bytes = bytesOf(data);
    await bcast(this.#group('bcast'), bytes, root);
  }

  /** Overwrites each element with its reduction over all ranks. Every rank gets the same result. */
  async allreduce(data: TypedArray, reduction: Reduction = 'sum'): Promise<void> {
    checkData(data);
    const fold = foldFor(data, reduction);
    await allreduce(this.#group('allreduce'), data, fold);
  }

  /** Every rank's `data`, by rank. Lengths may differ or be 0. The parts are views of one new buffer. */
  async allgatherv<Data extends TypedArray>(data: Data): Promise<Data[]> {
    checkData(data);
    return await allgatherv(this.#group('allgatherv'), data);
  }

  /** Resolves once every rank has called it. Operations that are still pending then are rejected. */
  finalize(): Promise<void> {
    return (this.#finalized ??= this.#session.finalize());
  }

  /** Ends the whole job, and has mpirun report `message`. */
  abort(code = 1, message = ''): never {
    checkWhole('code', code, -MAX_TAG - 1, MAX_TAG);
    return this.#session.abort(code, String(message));
  }

  /** `lowest` is -1 where wildcards are allowed. */
  #check(role: string, rank: number, tag: number, lowest: number): RankRuntime {
    if (this.#finalized !== undefined) throw new Error('this rank has already called finalize');
    checkWhole(role, rank, lowest, this.size - 1);
    checkWhole('tag', tag, lowest, MAX_TAG);
    return this.#session;
  }

  #group(name: CollectiveName): Group {
    this.#check('rank', this.rank, 0, 0);
    const { waiter } = this.#session;
    const tag = collectiveTag(name, this.#collectives++);
    return {
      rank: this.rank,
      size: this.size,
      send: (dest, bytes) => waiter.promise(this.#messenger.send(dest, tag, bytes), nothing),
      receive: (source, into) =>
        waiter.promise(waiter.glance(this.#messenger.receive(source, tag, into)), nothing),
    };
  }
}
