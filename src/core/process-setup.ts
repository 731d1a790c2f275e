// What a process inherits besides its environment.

import { namesIn, type NameIn } from './shepherd-constants.ts';

const LIMIT_NAMES = namesIn('limit');

/** Soft limits. Unlimited is Infinity. */
export type Limits = Readonly<Record<NameIn<'limit'>, number>>;

export interface TerminalSize {
  readonly rows: number;
  readonly columns: number;
}

export interface ProcessSetup {
  readonly umask: number;
  readonly limits: Limits;
  readonly terminal: TerminalSize;
}

export function mapLimits(limitOf: (name: keyof Limits) => number): Limits {
  return Object.fromEntries(LIMIT_NAMES.map((name) => [name, limitOf(name)])) as Limits;
}

/**
 * The caller's, or the login's where that is higher. The shepherd keeps each within the host's hard limit.
 * RDMA libraries lock all the memory that they send from, so that limit is as high as it may be.
 */
export function rankLimits(caller: Limits, login: Limits): Limits {
  return mapLimits((name) => (name === 'memlock' ? Infinity : Math.max(caller[name], login[name])));
}

/** As the kernel's rlim_t, in the shepherd's order. */
export function limitValues(limits: Limits): bigint[] {
  return LIMIT_NAMES.map((name) =>
    BigInt.asUintN(64, limits[name] === Infinity ? -1n : BigInt(limits[name])),
  );
}
