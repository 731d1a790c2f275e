// One try at connecting a lane from this end.
//
// A request goes unanswered both when the path is broken and when the peer is busy computing, and only the
// first is a failure. So we then call a port where the peer does not listen: its kernel refuses at once.

import { defined } from '../../../../core/assert.ts';
import { errorText } from '../../../system.ts';
import type { TransportContext } from '../../transport.ts';
import { verbs, type CmEvent } from '../addon.ts';
import { QUEUE_PAIR_HINT, type Lane } from '../lane.ts';
import { Call } from './call.ts';
import { describeEvent, type Channel } from './channel.ts';
import { Refusal, refusalIn } from './request.ts';

export type DialResult =
  | { readonly kind: 'connected'; readonly id: number }
  | { readonly kind: 'failed'; readonly cause: string; readonly hint?: string }
  /** The peer is there, and only not ready. */
  | { readonly kind: 'deferred'; readonly cause: string };

/** After this long an unanswered request no longer holds up other connections. */
const TURN_MS = 200;
/** The kernel takes longer than this to give up on a request that has reached a busy peer. */
const KERNEL_PATIENCE_MS = 30_000;
/** No connection has this number. A kernel that saw a real one twice would end that connection as stale. */
const NO_QUEUE_PAIR = 0xffffff;

export class Dial {
  private call: Call | undefined;
  private knock: Call | undefined;
  private peerIsBusy = false;
  private readonly began = performance.now();

  constructor(
    private readonly context: TransportContext,
    private readonly channel: Channel,
    private readonly lane: Lane,
    private readonly request: Buffer,
    private readonly finished: (result: DialResult) => void,
  ) {
    channel.takeTurn(this.start);
  }

  abandon(): void {
    this.lane.destroyQueuePair();
    this.call?.end();
    this.stopWaiting();
  }

  private readonly start = (): void => {
    this.call = new Call(this.context, this.channel, this.lane, defined(this.lane.remote.cm).port, {
      routed: (call) => this.ask(call),
      answered: (event, call) => this.answered(event, call),
      failed: (cause) => this.giveUp({ kind: 'failed', cause }),
    });
  };

  private ask(call: Call): void {
    const { lane, request } = this;
    const made = lane.createQueuePair();
    if (typeof made === 'number')
      return this.giveUp({
        kind: 'failed',
        cause: `ibv_create_qp: ${errorText(made)}`,
        hint: QUEUE_PAIR_HINT,
      });
    const result = verbs.cmConnect(call.id, made.number, lane.settings, request, request.length);
    if (result < 0) return this.giveUp({ kind: 'failed', cause: `rdma_connect: ${errorText(result)}` });
    call.within(TURN_MS, () => {
      this.channel.endTurn(this.start);
      this.knockOnClosedPort(call);
    });
  }

  private knockOnClosedPort(waiting: Call): void {
    const { context, lane } = this;
    const seconds = context.params.btl_base_connect_timeout;
    const failed = (cause: string): void => this.giveUp({ kind: 'failed', cause });
    this.knock = new Call(context, this.channel, lane, defined(lane.remote.cm).closedPort, {
      routed(call) {
        const result = verbs.cmConnect(call.id, NO_QUEUE_PAIR, lane.settings, Buffer.alloc(0), 0);
        const cause =
          result < 0
            ? `rdma_connect: ${errorText(result)}`
            : `no answer from the peer's host in ${seconds} s`;
        call.within(result < 0 ? 0 : seconds * 1000, () => failed(cause));
      },
      answered: (event, call) => {
        if (event.name !== 'RDMA_CM_EVENT_REJECTED') return failed(describeEvent(event));
        call.end();
        this.peerIsBusy = true;
        waiting.within(seconds * 1000, () => this.knockOnClosedPort(waiting));
      },
      failed,
    });
  }

  private answered(event: CmEvent, { id }: Call): void {
    const { lane } = this;
    if (event.name !== 'RDMA_CM_EVENT_CONNECT_RESPONSE') return this.giveUp(this.judge(event));
    const result =
      verbs.cmConnectQueuePair(id, defined(lane.queuePair).handle, lane.settings) || verbs.cmEstablish(id);
    if (result < 0) return this.giveUp({ kind: 'failed', cause: `ibv_modify_qp: ${errorText(result)}` });
    this.stopWaiting();
    this.finished({ kind: 'connected', id });
  }

  private judge(event: CmEvent): DialResult {
    const refusal = refusalIn(event);
    if (refusal === Refusal.Later)
      return { kind: 'deferred', cause: 'the peer is calling us, or is not ready' };
    if (refusal !== undefined && refusal < 0)
      return {
        kind: 'failed',
        cause: `the peer could not set up a queue pair: ${errorText(refusal)}`,
        hint: QUEUE_PAIR_HINT,
      };
    const outwaited =
      this.peerIsBusy &&
      event.name === 'RDMA_CM_EVENT_UNREACHABLE' &&
      performance.now() - this.began > KERNEL_PATIENCE_MS;
    return { kind: outwaited ? 'deferred' : 'failed', cause: describeEvent(event) };
  }

  private giveUp(result: DialResult): void {
    this.abandon();
    this.finished(result);
  }

  private stopWaiting(): void {
    this.knock?.end();
    this.channel.endTurn(this.start);
  }
}
