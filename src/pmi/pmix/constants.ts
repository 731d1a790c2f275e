// The numbers of PMIx's v3 encoding.

export const HEADER_BYTES = 16;

export const WILDCARD_RANK = 0xfffffffe;

export const Status = {
  ok: 0,
  error: -1,
  timeout: -24,
  badParameter: -27,
  invalidNamespace: -44,
  notFound: -46,
  notSupported: -47,
  partialSuccess: -52,
  duplicateKey: -53,
} as const;

export const Type = {
  undefined: 0,
  bool: 1,
  string: 3,
  size: 4,
  pid: 5,
  int: 6,
  uint: 11,
  uint16: 13,
  uint32: 14,
  uint64: 15,
  float: 16,
  double: 17,
  timeval: 18,
  proc: 22,
  info: 24,
  bytes: 27,
  array: 39,
  rank: 40,
  compressedString: 42,
  envar: 46,
} as const;

/** The bytes that each type of plain number takes. */
// prettier-ignore
export const NUMBER_BYTES: Readonly<Record<number, number>> = {
  1: 1, 2: 1, 7: 1, 12: 1, 30: 1, 31: 1, 32: 1, 33: 1, 34: 1, 37: 1, 43: 1,
  8: 2, 13: 2, 36: 2, 45: 2,
  9: 4, 14: 4, 20: 4, 35: 4, 40: 4,
  10: 8, 15: 8, 19: 8,
};

/** By their numbers. */
// prettier-ignore
export const COMMANDS = [
  'job data', 'abort', 'commit', 'fence', 'get', 'finalize', 'publish', 'lookup', 'unpublish', 'spawn',
  'connect', 'disconnect', 'notify', 'register events', 'deregister events', 'query', 'log', 'allocate',
  'job control', 'monitor', 'get credential', 'validate credential', 'pull output', 'push input',
  'group construct', 'group join', 'group invite', 'group leave', 'group destruct',
  'deregister output', 'register fabric', 'update fabric', 'device distances', 'refresh',
  'resource block', 'session control', 'system info', 'resolve peers', 'resolve nodes',
] as const;

export type Command = (typeof COMMANDS)[number];
