// What protocol code is given in place of I/O, so that the simulator can run it unchanged.

import type { HostAddress } from './host.ts';
import type { Payload } from './payload.ts';

export type Cancel = () => void;

export interface Clock {
  /** Monotonic milliseconds. */
  now(): number;
  after(milliseconds: number, action: () => void): Cancel;
  /** Runs once the current event has been handled, so that its writes can go out together. */
  soon(action: () => void): void;
}

export interface StreamEvents {
  data(bytes: Uint8Array): void;
  /** After a write that returned false. */
  drain(): void;
  /** Once, and last. */
  closed(reason: string): void;
}

/** An ordered, reliable stream of bytes. */
export interface ByteStream {
  open(events: StreamEvents): void;
  /** Takes all the bytes; false asks the caller to wait for `drain`. */
  write(bytes: Uint8Array): boolean;
  /** Ends the stream at once, and releases whatever carries it. */
  close(): void;
  farHost(): FarHost;
}

/**
 * What is known of the host at the other end of a stream, whose process may be stopped or starved:
 * - `up`: it acknowledges our TCP, or the program that carries the stream would tell us if it did not.
 * - `unacknowledging`: it leaves what we sent unacknowledged.
 * - `unseen`: a proxy or an agent is in between, so only the process's own messages show that it is there.
 */
export type FarHost = 'up' | 'unacknowledging' | 'unseen';

export interface LaunchError {
  /** Completes "could not start a daemon on HOST: ...". It may quote the remote side on further lines. */
  readonly reason: string;
  readonly advice?: string;
  /** The host did not answer, as opposed to turning us away. */
  readonly isUnreachable?: boolean;
}

export type CopyDone = (problem?: string) => void;

/** Exactly one of `started`, `isThisHost` and `failed` is called, unless the launch is cancelled. */
export interface LaunchEvents {
  /** The stream is the daemon's stdin and stdout, past anything that the login printed. */
  started(stream: ByteStream): void;
  /** The name leads to this very host and account, so no daemon was started. */
  isThisHost(): void;
  failed(error: LaunchError): void;
  /** What the launch is waiting for, in a few words, each time that changes. */
  progress(stage: string): void;
  /** Something the user should be told. */
  notice(text: string): void;
  /** The host had no Node.js, and now has ours there. */
  runtimeCopied?(directory: string): void;
  /** Once the daemon has started: has its launcher `copy` payloads that are on its host. */
  readonly passOn?: (host: HostAddress, payloads: readonly Payload[], done: CopyDone) => void;
}

export interface DaemonLauncher {
  launch(host: HostAddress, events: LaunchEvents): Cancel;
  /** Logs in to the host and puts these in its cache. It starts no daemon. */
  copy(host: HostAddress, payloads: readonly Payload[], done: CopyDone): Cancel;
}
