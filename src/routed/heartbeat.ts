// Tells a dead link from a slow one. Silence alone proves nothing, since the peer may be stopped or starved.
// Heartbeats give its kernel something to acknowledge, and a host that fails to do that is lost. Only where
// we cannot see that, behind a proxy or an agent, does a longer silence count.

import type { Cancel, Clock } from '../core/io.ts';
import { every } from '../core/timers.ts';
import { URGENT } from '../wire/frames.ts';
import { encodePacket } from '../wire/packet.ts';
import type { Link } from './link.ts';

/** Beats are counted, and not time, so that it does not count if we ourselves were stopped. */
const BEATS = 10;
const BEATS_IF_UNSEEN = 2 * BEATS;

/** The longest that the far end can take to give up a dead link. Its beats are out of step with ours. */
export const longestPatienceMs = (deadAfterMs: number): number =>
  (deadAfterMs * (BEATS_IF_UNSEEN + 3)) / BEATS;

export function watchLink(link: Link, clock: Clock, deadAfterMs: number): Cancel {
  let missed = 0;
  return every(clock, deadAfterMs / BEATS, () => {
    const farHost = link.heard ? 'up' : link.stream.farHost();
    missed = farHost === 'up' ? 0 : missed + 1;
    link.heard = false;
    link.silentMs = (deadAfterMs * missed) / BEATS;
    if (link.idle) link.send(URGENT, encodePacket(null, { type: 'heartbeat' }));
    if (missed < (farHost === 'unseen' ? BEATS_IF_UNSEEN : BEATS)) return;
    const what =
      farHost === 'unseen' ? 'the daemon has been silent' : 'the host has not answered on the network';
    link.close(`${what} for ${link.silentMs / 1000} s`);
  });
}
