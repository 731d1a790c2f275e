// What every way of reaching a host provides: a POSIX shell there, reading commands from us.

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

export interface RemoteShell {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Tail;
  /** How the remote command ended, such as "ssh exited with status 255". It never rejects. */
  readonly ended: Promise<string>;
  /** Judges an end that came before the greeting. `reason` quotes what was said. */
  diagnose(reason: string): LaunchFailure;
  farHost(): FarHost;
  /** Frees the connection or process at once. It may be called again. */
  release(): void;
}

export interface Transport {
  /** Rejects with a LaunchFailure. The shell is released when `hostTry` is given up. */
  open(host: HostAddress, hostTry: HostTry): Promise<RemoteShell | 'this-host'>;
}

export function describeExit(who: string, status: number | null, signal?: string | null): string {
  return status === null ? `${who} was killed by ${signal}` : `${who} exited with status ${status}`;
}
