// What a collective algorithm sees of the job. Every message of one call has that call's tag.

export interface Group {
  readonly rank: number;
  readonly size: number;
  send(dest: number, bytes: Uint8Array): void;
  /** The collective fails unless the message fills `into` exactly. */
  receive(source: number, into: Uint8Array): void;
}

/** An algorithm starts the messages of a round, and yields to wait for all of them. */
export type Rounds<Result = void> = Generator<void, Result, void>;
