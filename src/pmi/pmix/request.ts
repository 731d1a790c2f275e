// What a PMIx command's handler is given.

import type { ByteText } from '../../core/byte-text.ts';
import type { World } from '../../core/world.ts';
import type { Client } from '../connection.ts';
import { Status } from './constants.ts';
import { numberIn, type Infos, type Reader } from './reader.ts';

/** A client's place in a collective that has not completed. */
export interface JoinedCall {
  readonly key: string;
  hasTimedOut: boolean;
  done(serial: number): void;
}

export interface Request {
  readonly client: Client;
  /** The client library's major, minor and release numbers. */
  readonly version: readonly number[];
  /** The worlds whose processes on this host the client has been sent all at once. */
  readonly introduced: Set<World>;
  readonly joined: Set<JoinedCall>;
  /** Past the command's number. */
  readonly reader: Reader;
  readonly reply: (status: number, data?: ByteText) => void;
}

/** The longest delay that a timer takes. */
const MAX_TIMEOUT_SECONDS = 2_000_000;

/** How long the client is willing to wait; undefined is for ever. */
export function timeoutMsIn(infos: Infos): number | undefined {
  const seconds = numberIn(infos, 'pmix.timeout');
  return seconds > 0 && seconds < MAX_TIMEOUT_SECONDS ? seconds * 1000 : undefined;
}

/** Wraps the answer to a request that waits, which times out instead if the client asked for that. */
export function waitFor<Result>(
  { client, reply }: Request,
  infos: Infos,
  what: string | undefined,
  answer: (result: Result) => void,
  timedOut?: () => void,
): (result: Result) => void {
  const finish = client.later((action: () => void) => action(), what);
  const timeoutMs = timeoutMsIn(infos);
  const timeOut = (): void => {
    timedOut?.();
    finish(() => reply(Status.timeout));
  };
  const cancel = timeoutMs === undefined ? undefined : client.job.runtime.clock.after(timeoutMs, timeOut);
  return (result) => {
    cancel?.();
    finish(() => answer(result));
  };
}
