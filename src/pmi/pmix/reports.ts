// PMIx commands that only tell the launcher something.

import { readable } from '../../core/byte-text.ts';
import { acceptCleanup } from '../leftovers.ts';
import { excerpt } from '../limits.ts';
import { Status } from './constants.ts';
import { stringIn } from './reader.ts';
import type { Request } from './request.ts';

/** What Open MPI sends when it has printed its own message. */
const NO_MESSAGE = 'N/A';

export function abort({ client, reader, reply }: Request): void {
  const code = reader.field(reader.u32) | 0;
  const message = reader.field(reader.string);
  client.report({ kind: 'abort', code, message: message === NO_MESSAGE ? '' : readable(message) });
  reply(Status.ok);
}

export function finalize({ client, reply }: Request): void {
  client.report({ kind: 'finalized' });
  reply(Status.ok);
}

/** Open MPI 5 prints its help messages this way, those of MPI_Abort and of fatal errors too. */
export function log({ client, reader, reply }: Request): void {
  reader.field(() => reader.take(8));
  const infos = new Map([...reader.infos(), ...reader.infos()]);
  const text = stringIn(infos, 'pmix.log.stderr') ?? stringIn(infos, 'pmix.log.stdout');
  if (text === undefined) {
    client.unsupported('PMIx log to anything but stdout or stderr');
    return reply(Status.notSupported);
  }
  client.report({ kind: 'help', text: readable(text), printed: client.later<void>(() => reply(Status.ok)) });
}

/** Of job control, only the clean-up of the job's own files is served. */
export function jobControl({ client, reader, reply }: Request): void {
  reader.list(reader.proc);
  const infos = reader.infos();
  const directories = stringIn(infos, 'pmix.reg.cleanupdir');
  const path = directories ?? stringIn(infos, 'pmix.reg.cleanup');
  if (path !== undefined && acceptCleanup(client.job.runtime, path, path === directories))
    return reply(Status.ok);
  client.unsupported(
    path === undefined
      ? `PMIx job control ${excerpt([...infos.keys()].join(' '))}`
      : `removing ${excerpt(path)}`,
  );
  reply(Status.notSupported);
}
