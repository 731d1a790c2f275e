// What travels with a connection request, and with its refusal.

import type { CmEvent } from '../addon.ts';

export interface Request {
  /** From the listener's modex entry, which only the job can read. */
  readonly key: string;
  readonly rank: number;
  readonly lane: number;
}

/** The connection manager carries 56 bytes. */
const KEY_LENGTH = 32;
const SIZE = 8 + KEY_LENGTH;

export function encodeRequest({ key, rank, lane }: Request): Buffer {
  const data = Buffer.alloc(SIZE);
  data.writeInt32LE(rank, 0);
  data.writeInt32LE(lane, 4);
  data.write(key, 8, 'latin1');
  return data;
}

export function decodeRequest(data: Buffer): Request | undefined {
  if (data.length < SIZE) return undefined;
  return { rank: data.readInt32LE(0), lane: data.readInt32LE(4), key: data.toString('latin1', 8, SIZE) };
}

/** Reasons of our own. A negative one is minus the errno with which the peer's queue pair failed. */
export const Refusal = { Later: 0, Stranger: 1 } as const;

/** InfiniBand's reason for a refusal by the listener, or by its kernel when its backlog is full. */
const BY_CONSUMER = 28;

/** Undefined if the event is anything but such a refusal. */
export function refusalIn({ name, status, data }: CmEvent): number | undefined {
  if (name !== 'RDMA_CM_EVENT_REJECTED' || status !== BY_CONSUMER) return undefined;
  return data.length >= 4 ? new Int32Array(Uint8Array.from(data.subarray(0, 4)).buffer)[0] : Refusal.Later;
}
