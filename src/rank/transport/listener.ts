// Takes the connections that wait at a listening socket.

import { constants } from 'node:os';
import { errorText, system } from '../system.ts';
import type { TransportContext } from './transport.ts';

const { EMFILE, ENFILE, ENOBUFS, ENOMEM } = constants.errno;

export function acceptAll(context: TransportContext, listener: number, accepted: (fd: number) => void): void {
  context.reactor.watch(listener, () => {
    const fd = system.acceptFrom(listener);
    if (fd >= 0) accepted(fd);
    // Any other error belongs to the one connection, and its caller hears of it.
    else if ([EMFILE, ENFILE, ENOBUFS, ENOMEM].includes(-fd))
      context.fail({ blame: 'local', what: 'could not accept a connection', details: [errorText(fd)] });
  });
}
