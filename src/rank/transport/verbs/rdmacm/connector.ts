// Connecting through the RDMA connection manager: listens on each rail that has an IP address.

import { defined } from '../../../../core/assert.ts';
import { UserError } from '../../../../core/user-error.ts';
import { must } from '../../../system.ts';
import type { TransportContext } from '../../transport.ts';
import { verbs } from '../addon.ts';
import type { Connector, Rail } from '../lane.ts';
import { Channel } from './channel.ts';
import { Connection } from './connection.ts';
import { decodeRequest, encodeRequest, Refusal } from './request.ts';

export function openRdmacm(context: TransportContext, rails: readonly Rail[], key: string): Connector {
  const addressed = rails.filter(({ address }) => address !== undefined);
  if (addressed.length === 0)
    throw new UserError(
      `rdmacm needs an IP address for the GID and P_Key in use on ${rails.map(({ contact }) => contact.name).join(' or ')}`,
    );

  const connections = new Map<number, Connection[]>();
  const channel = new Channel(context, ({ id, data }) => {
    const request = decodeRequest(data);
    let connection: Connection | undefined;
    if (request?.key === key) {
      context.meet(request.rank);
      connection = connections.get(request.rank)?.[request.lane];
    }
    const refusal = connection ? connection.requested(id) : Refusal.Stranger;
    if (refusal === undefined) return;
    verbs.cmReject(id, refusal);
    channel.destroy(id);
  });

  for (const { address, contact } of addressed) {
    const bind = (): number =>
      must(
        channel.bind(address!, () => {}),
        `bind rdmacm to ${address}`,
      );
    const listener = bind();
    const closed = bind();
    must(verbs.cmListen(listener), `listen with rdmacm on ${address}`);
    contact.cm = { address: address!, port: verbs.cmPort(listener), closedPort: verbs.cmPort(closed) };
  }

  return {
    add(lanes) {
      const { peer } = defined(lanes[0]);
      const requestFor = (lane: number): Buffer =>
        encodeRequest({ key: defined(peer.openib).key, rank: context.contact.rank, lane });
      const ours = lanes.map((lane, index) => new Connection(context, channel, lane, requestFor(index)));
      connections.set(peer.rank, ours);
      return () => ours.forEach((connection) => connection.need());
    },
    close: () => channel.close(),
  };
}
