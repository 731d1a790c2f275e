// RDMA between any two ranks: opens the devices, and settles with each peer on rails and a way to connect.

import { existsSync, readdirSync } from 'node:fs';
import { obtain } from '../../../core/keyed.ts';
import { isUserError, UserError } from '../../../core/user-error.ts';
import type { ConnectionMethod, ModexEntry } from '../../wire-up/modex.ts';
import { filterOf, passes } from '../name-list.ts';
import { newKey } from '../tcp/handshake.ts';
import type { Transport, TransportContext } from '../transport.ts';
import { loadVerbs } from './addon.ts';
import { Device } from './device.ts';
import { discoverRails } from './discover.ts';
import type { Connector, Rail } from './lane.ts';
import { VerbsLink } from './link.ts';
import { LockedMemory } from './memlock.ts';
import { openOob } from './oob.ts';
import { pairRails, type RailAddress } from './rails.ts';
import { openRdmacm } from './rdmacm/connector.ts';

/** In order of preference. */
const METHODS = ['rdmacm', 'oob'] as const;

const DEVICES = '/sys/class/infiniband';

function openConnectors(
  context: TransportContext,
  rails: readonly Rail[],
  key: string,
): Map<ConnectionMethod, Connector> {
  const filter = filterOf(context.params, 'btl_openib_cpc');
  const wanted = METHODS.filter((method) => passes(filter, (name) => name === method));
  if (wanted.length < (filter.including ? new Set(filter.names).size : 1))
    throw new UserError(`${filter.setting}: the ways to connect are ${METHODS.join(' and ')}`);
  const connectors = new Map<ConnectionMethod, Connector>();
  for (const method of wanted) {
    try {
      connectors.set(method, method === 'oob' ? openOob(context) : openRdmacm(context, rails, key));
    } catch (error) {
      if (!isUserError(error) || filter.including || (method === wanted.at(-1) && connectors.size === 0))
        throw error;
      context.trace(1, `no ${method}: ${error.message}`);
    }
  }
  return connectors;
}

export function openVerbs(context: TransportContext): Transport | string {
  if (!existsSync(DEVICES) || readdirSync(DEVICES).length === 0) return 'this host has no RDMA device';
  loadVerbs();
  const { contact } = context;
  const locked = new LockedMemory();
  const devices = new Map<string, Device>();
  const rails = discoverRails(context).map((found): Rail => {
    const open = (): Device => new Device(context, found.deviceName, found.deviceInfo, locked);
    return { ...found, device: obtain(devices, found.deviceName, open) };
  });
  const key = newKey();
  const connectors = openConnectors(context, rails, key);
  const ours = (contact.openib = {
    key,
    methods: [...connectors.keys()],
    rails: rails.map((rail) => rail.contact),
  });
  for (const device of devices.values()) device.start();

  /** The first method that serves the most rails, or why there is none. */
  function plan(peer: ModexEntry): { method: ConnectionMethod; pairs: [Rail, RailAddress][] } | string {
    const theirs = peer.openib;
    if (!theirs) return 'the peer lacks it';
    const sameMachine = peer.machine === contact.machine;
    const indices =
      contact.rank < peer.rank
        ? pairRails(ours.rails, theirs.rails, sameMachine)
        : pairRails(theirs.rails, ours.rails, sameMachine).map(([a, b]) => [b, a] as const);
    if (indices.length === 0) return "none of our ports is on a fabric with one of the peer's";
    const all = indices.map(([a, b]): [Rail, RailAddress] => [rails[a]!, theirs.rails[b]!]);
    const [best] = ours.methods
      .filter((method) => theirs.methods.includes(method))
      .map((method) => ({
        method,
        pairs: all.filter(([a, b]) => method === 'oob' || (a.contact.cm && b.cm)),
      }))
      .sort((a, b) => b.pairs.length - a.pairs.length);
    return best?.pairs.length
      ? best
      : `no way to connect that both have: ${ours.methods.join()} here, ${theirs.methods.join()} there`;
  }

  return {
    route(peer) {
      const planned = plan(peer);
      if (typeof planned === 'string') return planned;
      const { method, pairs } = planned;
      return {
        why: `${method} over ${pairs.map(([rail, remote]) => `${rail.contact.name} to ${remote.name}`).join(', ')}`,
        open: (endpoint) => new VerbsLink(context, peer, endpoint, pairs, connectors.get(method)!),
      };
    },
    close() {
      for (const part of [...connectors.values(), ...devices.values()]) part.close();
    },
  };
}
