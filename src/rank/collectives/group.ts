// What a collective algorithm sees of the job. Every message of one call has that call's tag.

export interface Group {
  readonly rank: number;
  readonly size: number;
  send(dest: number, bytes: Uint8Array): Promise<unknown>;
  /** Fails unless the message fills `into` exactly. */
  receive(source: number, into: Uint8Array): Promise<unknown>;
}

/** Both at once, since either may have to wait for the peer's other half. */
export function exchange(
  group: Group,
  dest: number,
  bytes: Uint8Array,
  source: number,
  into: Uint8Array,
): Promise<unknown> {
  return Promise.all([group.send(dest, bytes), group.receive(source, into)]);
}
