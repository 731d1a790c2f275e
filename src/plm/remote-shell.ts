// What every way of reaching a host provides: a POSIX shell there that reads commands from us, or a daemon
// that has called us.

import type { Readable, Writable } from 'node:stream';
import type { HostAddress } from '../core/host.ts';
import type { FarHost } from '../core/io.ts';
import type { HostTry } from './host-try.ts';
import type { LaunchFailure } from './failure.ts';
import type { Tail } from './tail.ts';

/** Opens each line that is meant for us. Whatever else the login prints is noise. */
export const MARKER = 'orte-ts:';
export const GREETING = `echo ${MARKER}hello`;
/** Plain words, which sh, csh and fish read alike. We send nothing until the start-up files are done. */
export const LOGIN_COMMAND = `${GREETING}; exec /bin/sh`;

/**
 * A scheduler signals every process of a task, and kills them all when the first has gone, so that one must
 * outlast these until the ranks' last moments are over.
 */
export const SIGNALS = 'HUP INT TERM USR1 USR2';
/** The task of a killed launcher is killed outright, or not told at all. At end of input the daemon tidies up. */
export const UNWIND_SECONDS = 10;

/** The streams of a command on another host. */
export interface Channel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Tail;
  /** How the remote command ended, such as "ssh exited with status 255". It never rejects. */
  readonly ended: Promise<string>;
  farHost(): FarHost;
  /** Frees the connection or process at once. It may be called again. */
  release(): void;
}

export interface RemoteShell extends Channel {
  /** Judges an end that came before the greeting. `reason` quotes what was said. */
  diagnose(reason: string): LaunchFailure;
  /** Nothing encrypts the streams on their way, so we must. */
  readonly isInClear?: true;
}

export interface Transport {
  /** A mere channel is a running daemon's. It is released when `hostTry` is given up. Rejects with a LaunchFailure. */
  open(host: HostAddress, hostTry: HostTry): Promise<RemoteShell | Channel | 'this-host'>;
}

export function describeExit(who: string, status: number | null, signal?: string | null): string {
  return status === null ? `${who} was killed by ${signal}` : `${who} exited with status ${status}`;
}
