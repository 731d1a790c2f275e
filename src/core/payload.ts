// What a host may have to be sent: the daemon's files, or our own Node.js.

export interface PayloadFile {
  readonly name: string;
  /** Where the sender has it. Only the first `size` bytes are sent. */
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
}

export interface Payload {
  readonly kind: 'daemon' | 'runtime';
  /** Its directory in the cache. */
  readonly entry: string;
  readonly files: readonly PayloadFile[];
}
