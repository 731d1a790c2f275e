// What a PMIx command's handler is given.

import type { ByteText } from '../../core/byte-text.ts';
import type { World } from '../../core/world.ts';
import type { Client } from '../connection.ts';
import { Status } from './constants.ts';
import { numberIn, type Infos, type Reader } from './reader.ts';

export interface Request {
  readonly client: Client;
  /** The client library's major, minor and release numbers. */
  readonly version: readonly number[];
  /** The worlds whose processes on this host the client has been sent all at once. */
  readonly introduced: Set<World>;
  /** Past the command's number. */
  readonly reader: Reader;
  readonly reply: (status: number, data?: ByteText) => void;
}

/** The longest delay that a timer takes. */
const MAX_TIMEOUT_SECONDS = 2_000_000;

/** Wraps the answer to a request that waits, which times out instead if the client asked for that. */
export function waitFor<Result>(
  { client, reply }: Request,
  infos: Infos,
  what: string | undefined,
  answer: (result: Result) => void,
): (result: Result) => void {
  const finish = client.later((action: () => void) => action(), what);
  const seconds = numberIn(infos, 'pmix.timeout');
  const cancel =
    seconds > 0 && seconds < MAX_TIMEOUT_SECONDS
      ? client.job.runtime.clock.after(seconds * 1000, () => finish(() => reply(Status.timeout)))
      : undefined;
  return (result) => {
    cancel?.();
    finish(() => answer(result));
  };
}
