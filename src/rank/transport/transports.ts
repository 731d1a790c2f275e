// Opens the transports that the job may use, and picks one for each peer.

import { isUserError, UserError } from '../../core/user-error.ts';
import type { ModexEntry } from '../wire-up/modex.ts';
import { selfLink } from './self.ts';
import { openSm } from './sm/transport.ts';
import { openTcp } from './tcp/transport.ts';
import type { Endpoint, Link, Transport, TransportContext } from './transport.ts';
import { openVerbs } from './verbs/transport.ts';
import { BETWEEN_RANKS, wantedTransports, type PeerTransport } from './wanted.ts';

/** Each gives a reason if the host simply has no such thing, and throws if it has but cannot use it. */
const OPEN: Record<PeerTransport, (context: TransportContext) => Transport | string> = {
  sm: openSm,
  openib: openVerbs,
  tcp: openTcp,
};

export class Transports {
  /** A transport, or why we are without it. */
  private readonly opened = new Map<PeerTransport, Transport | string>();

  constructor(
    private readonly context: TransportContext,
    warn: (text: string) => void,
  ) {
    const { params, size, localSize } = context;
    const wanted = wantedTransports(params.btl);
    for (const name of BETWEEN_RANKS) {
      const allReached = size === 1 || (localSize === size && typeof this.opened.get('sm') === 'object');
      let transport: Transport | string;
      if (wanted[name] === 'excluded') transport = `left out by btl=${params.btl}`;
      else if (wanted[name] === 'allowed' && allReached) transport = 'not needed on one host';
      else if (wanted[name] === 'allowed') transport = this.openIfPossible(name, warn);
      else {
        transport = OPEN[name](context);
        if (typeof transport === 'string')
          throw new UserError(`btl=${params.btl} asks for ${name}, but ${transport}`);
      }
      if (typeof transport === 'string') context.trace(5, `no ${name}: ${transport}`);
      this.opened.set(name, transport);
    }
  }

  link(peer: ModexEntry, endpoint: Endpoint): Link {
    const { context } = this;
    if (peer.rank === context.contact.rank) return selfLink(endpoint);
    const passedOver: string[] = [];
    for (const [name, transport] of this.opened) {
      const route = typeof transport === 'string' ? transport : transport.route(peer);
      if (typeof route === 'string') passedOver.push(`${name}: ${route}`);
      else {
        const reasons = [route.why, ...passedOver.map((reason) => `not ${reason}`)].join('; ');
        context.trace(
          1,
          `rank ${context.contact.rank} reaches rank ${peer.rank} on ${peer.host} by ${name}: ${reasons}`,
        );
        return route.open(endpoint);
      }
    }
    context.fail({ blame: 'local', peer, what: 'has no transport to', details: passedOver });
    return { ...selfLink(endpoint), send: () => false };
  }

  close(): void {
    for (const transport of this.opened.values()) if (typeof transport !== 'string') transport.close();
  }

  /** A fabric that is there but out of order is no reason to stop a job that did not ask for it. */
  private openIfPossible(name: PeerTransport, warn: (text: string) => void): Transport | string {
    const { context } = this;
    const configured = context.params.btl_openib_if_include || context.params.btl_openib_pkey;
    try {
      return OPEN[name](context);
    } catch (error) {
      if (name !== 'openib' || configured || !isUserError(error)) throw error;
      warn(`not using RDMA: ${error.message}`);
      return error.message;
    }
  }
}
