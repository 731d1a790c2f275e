// Tells a dead link from a slow one. Silence alone proves nothing, since the peer may be stopped or starved.
// Heartbeats give its kernel something to acknowledge, and only a host that fails to do that is lost.

import type { Cancel, Clock } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import { URGENT } from '../wire/frames.ts';
import { encodePacket } from '../wire/packet.ts';
import type { Link } from './link.ts';

export function watchLink(link: Link, clock: Clock, deadAfterMs: number): Cancel {
  const beat = (): boolean => {
    const alive = link.heard || !link.stream.unacknowledged();
    link.heard = false;
    if (link.idle) link.send(URGENT, encodePacket(null, { type: 'heartbeat' }));
    return alive;
  };
  const reason = `the host has not answered on the network for ${deadAfterMs / 1000} s`;
  return deadline(clock, deadAfterMs, () => link.close(reason), beat);
}
