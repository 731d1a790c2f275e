// What the transports have in common. Each moves frames to one peer in order, and knows nothing of tags.

import type { BtlParams } from '../../core/params/btl.ts';
import type { Reactor } from '../progress/reactor.ts';
import type { ModexEntry } from '../wire-up/modex.ts';

export type TransportName = 'self' | 'sm' | 'openib' | 'tcp';

/** A frame is a kind, one 32-bit word and a payload. */
export const Frame = {
  /** A whole message; the word is its tag. */
  Eager: 1,
  /** A message that stays with its sender for now; the word is its tag, the payload id, size and offer. */
  Announce: 2,
  /** Asks for the announced message whose id is the word. */
  Clear: 3,
  /** The next bytes of that message. A link may deliver one such frame as several. */
  Data: 4,
  /** The receiver needs no more of that message. */
  Done: 5,
  /** The word is how many bytes of eager messages have been taken. */
  Credit: 6,
} as const;

/** The layer above a link. */
export interface Endpoint {
  /** The payload is valid only during the call. */
  frame(kind: number, word: number, bytes: Uint8Array, start: number, length: number): void;
  /** Where the next Data of that message belongs. Bytes put there are still passed to `frame`. */
  placeFor?(id: number): { readonly into: Uint8Array; readonly filled: number };
  /** A refused frame is worth trying again. */
  writable(): void;
}

/** Lets the peer fetch a message by itself. */
export interface Offer {
  readonly key: readonly number[];
  withdraw(): void;
}

export interface Link {
  readonly transport: TransportName;
  /** The longest payload of a Data frame, and of any other. */
  readonly dataLimit: number;
  readonly eagerLimit: number;
  /** Connects on first use. After false, the next call must bring the same frame: part may have gone. */
  send(kind: number, word: number, bytes: Uint8Array, start: number, length: number): boolean;
  /** For a link that is no Poller: looks for frames without waiting to be told of them. */
  peek?(): boolean;
  offer?(bytes: Uint8Array): Offer | undefined;
  /** Fills `into` from an offer. If it reports false, the message has to be sent in frames. */
  fetch?(key: readonly number[], into: Uint8Array, done: (fetched: boolean) => void): void;
}

export interface Route {
  /** For btl_base_verbose. */
  readonly why: string;
  open(endpoint: Endpoint): Link;
}

export interface Transport {
  /** Or why this transport does not join us to that rank. Both ranks come to the same answer. */
  route(peer: ModexEntry): Route | string;
  /** Never waits. */
  close(): void;
}

export interface Failure {
  /**
   * `local`: the fault is here. `link`: it is between us, unless the peer has just died.
   * `consequence`: something else went wrong first.
   */
  readonly blame: 'local' | 'link' | 'consequence';
  readonly peer?: ModexEntry;
  /** Goes between our name and the peer's: "could not connect to". */
  readonly what: string;
  readonly details: readonly string[];
}

export interface TransportContext {
  /** Ours. Each transport adds its part as it opens. */
  readonly contact: ModexEntry;
  readonly size: number;
  readonly localSize: number;
  readonly params: BtlParams;
  readonly reactor: Reactor;
  /** A rank has called on us: has `link` called for it, if that has not happened yet. */
  meet(rank: number): void;
  /** Ends the job, but may return first. */
  fail(failure: Failure): void;
  trace(level: number, text: string): void;
}

export const CHECK_LINKS_HINT =
  'check the route between the two hosts; `mpirun --check-links` tests every pair';

export function lostLink(blame: 'link' | 'consequence', peer: ModexEntry, cause: string): Failure {
  return { blame, peer, what: 'lost', details: blame === 'link' ? [cause, CHECK_LINKS_HINT] : [cause] };
}
