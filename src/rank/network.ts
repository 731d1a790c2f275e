// A rank's transports and the messenger above them. Every rank must make the same networks, in the same order.

import { defined } from '../core/assert.ts';
import type { BtlParams } from '../core/params/btl.ts';
import { Messenger } from './messages/messenger.ts';
import type { Operation } from './progress/operation.ts';
import type { Reactor } from './progress/reactor.ts';
import type { Failure } from './transport/transport.ts';
import { Transports } from './transport/transports.ts';
import { lookUp, publish, type ModexEntry, type Store } from './wire-up/modex.ts';
import type { Identity } from './wire-up/identity.ts';

export interface NetworkSettings {
  /** Under which the modex entries are published. */
  readonly name: string;
  readonly identity: Identity;
  readonly params: BtlParams;
  readonly reactor: Reactor;
  /** A world of one has none. */
  readonly store: Store | undefined;
  readonly fail: (failure: Failure) => void;
  readonly detached: (operation: Operation) => void;
  readonly print: (line: string) => void;
}

export interface Network {
  /** Usable once all ranks have met after opening theirs. */
  readonly messenger: Messenger;
  close(): void;
}

export function openNetwork({
  name,
  identity,
  params,
  reactor,
  store,
  fail,
  detached,
  print,
}: NetworkSettings): Network {
  const { rank, size, localRank, localSize, host, machine } = identity;
  const contact: ModexEntry = { rank, host, machine };
  const say = (text: string): void => print(`[${host}:${process.pid}] btl: ${text}`);
  const contactOf = (peer: number): ModexEntry =>
    peer === rank ? contact : (lookUp(defined(store), `${name}-${peer}`) as ModexEntry);
  const messenger = new Messenger(size, {
    link: (peer, endpoint) => transports.link(contactOf(peer), endpoint),
    detached,
  });
  const transports = new Transports(
    {
      contact,
      size,
      localSize,
      params,
      reactor,
      fail,
      meet: (peer) => {
        if (peer >= 0 && peer < size) messenger.peer(peer);
      },
      trace: (level, text) => {
        if (level <= params.btl_base_verbose) say(text);
      },
    },
    (warning) => {
      if (localRank === 0) say(warning);
    },
  );
  if (store) publish(store, `${name}-${rank}`, contact);
  return { messenger, close: () => transports.close() };
}
