// Sends and receives in progress, and the tags that they carry.

import { Operation } from '../progress/operation.ts';
import type { Offer } from '../transport/transport.ts';

export const ANY_SOURCE = -1;
export const ANY_TAG = -1;
export const MAX_TAG = 2 ** 31 - 1;

const COLLECTIVES = ['barrier', 'bcast', 'allreduce', 'allgatherv'] as const;
export type CollectiveName = (typeof COLLECTIVES)[number];

/** Collectives have the tags below ANY_TAG, which no user's receive matches. Each call has its own. */
export function collectiveTag(name: CollectiveName, serial: number): number {
  return -2 - ((serial % 2 ** 27) * COLLECTIVES.length + COLLECTIVES.indexOf(name));
}

function describe(action: string, rank: number, tag: number): string {
  const peer = rank === ANY_SOURCE ? 'any rank' : `rank ${rank}`;
  if (tag < ANY_TAG) return `${COLLECTIVES[(-2 - tag) % COLLECTIVES.length]} (${action} ${peer})`;
  return `${action} ${peer}, ${tag === ANY_TAG ? 'any tag' : `tag ${tag}`}`;
}

export class Send extends Operation<void> {
  offer: Offer | undefined = undefined;
  /** As it was at the start: the user may have detached the array since. */
  readonly size: number;

  constructor(
    readonly dest: number,
    readonly tag: number,
    readonly bytes: Uint8Array,
  ) {
    super();
    this.size = bytes.length;
  }

  describe(): string {
    return describe('send to', this.dest, this.tag);
  }

  result(): void {}
}

/** What a receive got. */
export interface Status {
  readonly source: number;
  readonly tag: number;
  readonly bytes: number;
}

export class Receive extends Operation<Status> {
  /** The message's length, and how much of it has come. */
  size = 0;
  filled = 0;
  /** Its place in the order of posting. */
  serial = 0;

  /** Wildcards in `source` and `tag` are replaced when a message matches. */
  constructor(
    public source: number,
    public tag: number,
    readonly into: Uint8Array,
  ) {
    super();
  }

  describe(): string {
    return describe('recv from', this.source, this.tag);
  }

  result(): Status {
    return { source: this.source, tag: this.tag, bytes: this.size };
  }

  /** False if the message does not fit (for a collective, exactly), in which case the receive has failed. */
  match(source: number, tag: number, size: number): boolean {
    this.source = source;
    this.tag = tag;
    this.size = size;
    const room = this.into.length;
    if (size === room || (size < room && tag >= 0)) return true;
    const problem =
      tag >= 0
        ? `a message of ${size} bytes is too long for a buffer of ${room}`
        : `the ranks' arrays differ in length (${size} bytes came where ${room} were due)`;
    this.fail(new RangeError(`${this.describe()}: ${problem}`));
    return false;
  }
}
