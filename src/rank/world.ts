// The calls that a rank's program makes, and the checks on their arguments.

import { bytesOf, checkData, type TypedArray } from './bytes.ts';
import { allgatherv } from './collectives/allgatherv.ts';
import { allreduce } from './collectives/allreduce.ts';
import { barrier } from './collectives/barrier.ts';
import { bcast } from './collectives/bcast.ts';
import { Collective } from './collectives/collective.ts';
import type { Group, Rounds } from './collectives/group.ts';
import { checkReduction, type Reduction } from './collectives/reductions.ts';
import type { Messenger } from './messages/messenger.ts';
import { ANY_SOURCE, collectiveTag, MAX_TAG, type CollectiveName, type Status } from './messages/requests.ts';
import type { RankRuntime } from './runtime.ts';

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
  readonly #runtime: RankRuntime;
  readonly #messenger: Messenger;
  #collectives = 0;
  #finalized: Promise<void> | undefined = undefined;

  /** @internal */
  constructor(runtime: RankRuntime, messenger: Messenger) {
    this.#runtime = runtime;
    this.#messenger = messenger;
    ({ rank: this.rank, size: this.size, localRank: this.localRank, host: this.host } = runtime.identity);
  }

  /** Resolves when `data` may be changed again, which may be only once the message has been received. */
  send(dest: number, data: TypedArray, tag = 0): Promise<void> {
    return this.#runtime.waiter.promise(() => {
      this.#check('dest', dest, tag, 0);
      return this.#messenger.send(dest, tag, bytesOf(data));
    });
  }

  /** Takes the earliest message that fits `source` and `tag`. Rejects if it is longer than `into`. */
  recv(source: number, into: TypedArray, tag = 0): Promise<Status> {
    return this.#runtime.waiter.promise(() => {
      this.#check('source', source, tag, ANY_SOURCE);
      return this.#messenger.receive(source, tag, bytesOf(into));
    });
  }

  /** `send` that blocks the event loop. */
  sendSync(dest: number, data: TypedArray, tag = 0): void {
    this.#check('dest', dest, tag, 0);
    const send = this.#messenger.send(dest, tag, bytesOf(data), dest === this.rank);
    this.#runtime.waiter.block(send);
  }

  /** `recv` that blocks the event loop. */
  recvSync(source: number, into: TypedArray, tag = 0): Status {
    this.#check('source', source, tag, ANY_SOURCE);
    if ((source === this.rank || this.size === 1) && !this.#messenger.hasArrived(source, tag))
      throw new Error('recvSync would wait for ever: only this rank could send that message');
    const receive = this.#messenger.receive(source, tag, bytesOf(into));
    this.#runtime.waiter.block(receive);
    return receive.result();
  }

  /** Resolves once every rank has called it. All ranks must start their collectives in the same order. */
  barrier(): Promise<void> {
    return this.#collective('barrier', barrier);
  }

  /** Overwrites `data` with the root's, which must be as long. */
  bcast(data: TypedArray, root = 0): Promise<void> {
    return this.#collective('bcast', (group) => {
      checkWhole('root', root, 0, this.size - 1);
      return bcast(group, bytesOf(data), root);
    });
  }

  /** Overwrites each element with its reduction over all ranks. Every rank gets the same result. */
  allreduce(data: TypedArray, reduction: Reduction = 'sum'): Promise<void> {
    return this.#collective('allreduce', (group) => {
      checkData(data);
      checkReduction(reduction);
      return allreduce(group, data, reduction);
    });
  }

  /** Every rank's `data`, by rank. Lengths may differ or be 0. The parts are views of one new buffer. */
  allgatherv<Data extends TypedArray>(data: Data): Promise<Data[]> {
    return this.#collective('allgatherv', (group) => {
      checkData(data);
      return allgatherv(group, data);
    });
  }

  /** Resolves once every rank has called it. Operations that are still pending then are rejected. */
  finalize(): Promise<void> {
    return (this.#finalized ??= this.#runtime.finalize());
  }

  /** Ends the whole job, and has mpirun report `message`. */
  abort(code = 1, message = ''): never {
    checkWhole('code', code, -MAX_TAG - 1, MAX_TAG);
    return this.#runtime.abort(code, String(message));
  }

  #checkNotFinalized(): void {
    if (this.#finalized !== undefined) throw new Error('this rank has already called finalize');
  }

  /** `lowest` is -1 where wildcards are allowed. */
  #check(role: string, rank: number, tag: number, lowest: number): void {
    this.#checkNotFinalized();
    checkWhole(role, rank, lowest, this.size - 1);
    checkWhole('tag', tag, lowest, MAX_TAG);
  }

  #collective<Result>(name: CollectiveName, algorithm: (group: Group) => Rounds<Result>): Promise<Result> {
    return this.#runtime.waiter.promise(() => {
      this.#checkNotFinalized();
      const tag = collectiveTag(name, this.#collectives);
      const collective = new Collective(this.rank, this.size, this.#messenger, tag, algorithm);
      // A call that was refused for its arguments has thrown by now, and takes no tag from the next.
      this.#collectives++;
      return collective;
    });
  }
}
