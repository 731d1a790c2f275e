// What each rank tells the others about itself. A modex entry is fetched only when its rank is first talked to.

import type { Listening } from '../transport/tcp/addresses.ts';
import type { RailAddress } from '../transport/verbs/rails.ts';

export interface TcpAddress {
  readonly key: string;
  readonly addresses: readonly Listening[];
}

export type ConnectionMethod = 'rdmacm' | 'oob';

export interface VerbsAddress {
  readonly key: string;
  readonly methods: readonly ConnectionMethod[];
  readonly rails: readonly RailAddress[];
}

export interface ModexEntry {
  readonly rank: number;
  readonly host: string;
  /** Equal for ranks that share a kernel and a network namespace. */
  readonly machine: string;
  sm?: string;
  tcp?: TcpAddress;
  openib?: VerbsAddress;
  oob?: TcpAddress;
}

export interface Store {
  put(key: string, value: string): void;
  get(key: string): string;
}

/** PMI-1 values hold 1,024 characters and no space. A piece ends in `+` if another follows. */
const PIECE = 1000;

export function publish(store: Store, key: string, value: unknown): void {
  const text = Buffer.from(JSON.stringify(value)).toString('base64url');
  for (let at = 0; at < text.length; at += PIECE)
    store.put(`${key}-${at / PIECE}`, text.slice(at, at + PIECE) + (at + PIECE < text.length ? '+' : ''));
}

export function lookUp(store: Store, key: string): unknown {
  let text = store.get(`${key}-0`);
  for (let piece = 1; text.endsWith('+'); piece++) text = text.slice(0, -1) + store.get(`${key}-${piece}`);
  return JSON.parse(Buffer.from(text, 'base64url').toString());
}
