// TCP between any two ranks: listens, lets in only those that prove themselves, and hands out links.

import { networkInterfaces } from 'node:os';
import { defined } from '../../../core/assert.ts';
import { must, system } from '../../system.ts';
import type { ModexEntry, TcpAddress } from '../../wire-up/modex.ts';
import { acceptAll } from '../listener.ts';
import { filterOf } from '../name-list.ts';
import type { Endpoint, Transport, TransportContext } from '../transport.ts';
import { addressesToDial, addressesToListenOn } from './addresses.ts';
import { Dialler } from './dialler.ts';
import { expect, say, tune } from './exchange.ts';
import { ANSWER_SIZE, checkAnswer, confirm, greet, newKey } from './handshake.ts';
import { TcpLink } from './link.ts';

/** Beyond one for each rank, this many callers may be silent before the oldest is dropped. */
const STRANGERS = 64;
const SILENCE_CHECK_MS = 2000;

/** `part` is where on the modex entries the addresses go: the verbs transport has a TCP of its own, for `oob`. */
export function openTcp(context: TransportContext, part: 'tcp' | 'oob' = 'tcp'): Transport {
  const { contact, reactor, params } = context;
  const interfaces = networkInterfaces();
  const wanted = addressesToListenOn(
    interfaces,
    filterOf(params, 'btl_tcp_if'),
    context.localSize === context.size,
  );
  const tried = wanted.map((address) => ({ address, fd: system.listenOn(address, 0) }));
  // An IPv6 address cannot be bound while it is tentative; the others will do.
  const listeners = tried.filter(({ fd }) => fd >= 0);
  if (listeners.length === 0) must(defined(tried[0]).fd, `listen on ${wanted[0]}`);
  const key = newKey();
  contact[part] = { key, addresses: listeners.map(({ address, fd }) => [address, system.portOf(fd)]) };

  const links = new Map<number, TcpLink>();
  const unproven = new Set<number>();

  function turnAway(fd: number): void {
    unproven.delete(fd);
    reactor.closeDescriptor(fd);
  }

  function admit(fd: number): void {
    const [oldest] = unproven.add(fd);
    if (unproven.size > context.size + STRANGERS) turnAway(oldest!);
    tune(fd);
    const greeting = greet(key);
    say(fd, greeting);
    const heard = (answer: Buffer): void => {
      const rank = checkAnswer(key, greeting, answer);
      if (rank !== undefined) context.meet(rank);
      const link = links.get(rank ?? -1);
      if (!link) return turnAway(fd);
      unproven.delete(fd);
      say(fd, confirm(key, answer));
      link.adopt(fd);
    };
    expect(reactor, fd, ANSWER_SIZE, heard, () => turnAway(fd));
  }

  function checkForSilence(): void {
    for (const link of links.values()) link.checkForSilence();
    reactor.after(SILENCE_CHECK_MS, checkForSilence);
  }

  function linkTo(peer: ModexEntry, endpoint: Endpoint, { key, addresses }: TcpAddress): TcpLink {
    const link: TcpLink = new TcpLink(context, peer, endpoint, () => {
      const target = {
        key,
        addresses: addressesToDial(addresses, interfaces, peer.machine === contact.machine),
      };
      return new Dialler(context, peer, target, (fd, to) => {
        context.trace(5, `rank ${peer.rank}: connected to ${to}`);
        link.adopt(fd);
      });
    });
    if (links.size === 0) reactor.after(SILENCE_CHECK_MS, checkForSilence);
    links.set(peer.rank, link);
    if (part === 'tcp') reactor.streams++;
    return link;
  }

  for (const { fd } of listeners) acceptAll(context, fd, admit);

  return {
    route(peer) {
      const theirs = peer[part];
      if (!theirs) return 'the peer lacks it';
      const why = `it listens on ${theirs.addresses.map(([address]) => address).join(', ')}`;
      return { why, open: (endpoint) => linkTo(peer, endpoint, theirs) };
    },
    close() {
      for (const fd of [...listeners.map(({ fd }) => fd), ...unproven]) reactor.closeDescriptor(fd);
      for (const link of links.values()) link.close();
    },
  };
}
