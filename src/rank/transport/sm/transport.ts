// Shared memory between the ranks of one host. Neither the memory nor the socket has a name in a file
// system, so nothing can be left behind, and only processes of the same user are let in.

import { constants } from 'node:os';
import { ABSTRACT, errorText, mapAndClose, must, system, WOULD_BLOCK } from '../../system.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import { acceptAll } from '../listener.ts';
import type { Endpoint, Transport, TransportContext } from '../transport.ts';
import { pidOfOwnUser, SmLink } from './link.ts';

/** Rings shrink on a full host, to keep one rank's near 2 MiB even if it writes to every other. */
function dataSizeFor(localSize: number): number {
  return Math.max(16 * 1024, Math.min(128 * 1024, 2 ** (21 - Math.ceil(Math.log2(localSize)))));
}

export function openSm(context: TransportContext): Transport {
  const { contact, reactor } = context;
  const links = new Map<number, SmLink>();
  const name = `orte-ts.${process.pid}.${Math.random().toString(36).slice(2)}`;
  const listener = must<number>(system.listenOn(name, ABSTRACT), 'listen on a Unix socket');
  contact.sm = name;
  // Our parent started the other ranks too. Under init, that would let in all of the user's processes.
  if (context.params.btl_sm_single_copy && process.ppid > 1) system.allowReadsBelow(process.ppid);

  function takeRing(socket: number, pid: number): void {
    const word = new Int32Array(1);
    const fd = system.receiveDescriptor(socket, word);
    if (fd === WOULD_BLOCK) return reactor.watch(socket, () => takeRing(socket, pid));
    if (fd === -constants.errno.EPROTO) return reactor.closeDescriptor(socket);
    const memory = mapAndClose(fd);
    if (typeof memory === 'number')
      return context.fail({
        blame: 'local',
        what: 'could not map shared memory',
        details: [errorText(memory)],
      });
    context.meet(word[0]!);
    const link = links.get(word[0]!);
    if (link) link.adopt(socket, pid, memory);
    else reactor.closeDescriptor(socket);
  }

  acceptAll(context, listener, (socket) => {
    const pid = pidOfOwnUser(socket);
    if (pid === undefined) system.closeFd(socket);
    else takeRing(socket, pid);
  });

  function linkTo(peer: ModexEntry, endpoint: Endpoint): SmLink {
    const link = new SmLink(context, peer, endpoint, dataSizeFor(context.localSize));
    links.set(peer.rank, link);
    reactor.addPoller(link);
    return link;
  }

  return {
    route(peer) {
      if (peer.machine !== contact.machine || peer.host !== contact.host) return 'another host';
      return peer.sm
        ? { why: 'the same host', open: (endpoint) => linkTo(peer, endpoint) }
        : 'the peer lacks it';
    },
    close() {
      reactor.closeDescriptor(listener);
      for (const link of links.values()) link.close();
    },
  };
}
