// One lane's way to being connected, whichever end begins. When both do, the lower rank's request wins.

import { defined } from '../../../../core/assert.ts';
import { Retries } from '../../retries.ts';
import type { TransportContext } from '../../transport.ts';
import { verbs, type CmEvent } from '../addon.ts';
import type { Lane } from '../lane.ts';
import { describeEvent, type Channel } from './channel.ts';
import { Dial, type DialResult } from './dial.ts';
import { Refusal } from './request.ts';

type State =
  | { readonly kind: 'idle' }
  | { readonly kind: 'dialling'; readonly dial: Dial }
  /** We have said yes, and the caller has yet to confirm. */
  | { readonly kind: 'accepted'; readonly id: number }
  | { readonly kind: 'up' };

export class Connection {
  private state: State = { kind: 'idle' };
  /** Set once this end needs the lane. Until then, trying again is the caller's business. */
  private retries: Retries | undefined;

  constructor(
    private readonly context: TransportContext,
    private readonly channel: Channel,
    private readonly lane: Lane,
    private readonly request: Buffer,
  ) {}

  need(): void {
    this.retries ??= new Retries(this.context, this.lane.peer);
    this.dial();
  }

  /** Accepts the peer's request, or returns the reason to refuse it with. */
  requested(id: number): number | undefined {
    const { state, lane, context } = this;
    if (state.kind === 'up' || (state.kind === 'dialling' && context.contact.rank < lane.peer.rank))
      return Refusal.Later;
    this.reset();
    const made = lane.createQueuePair();
    const result =
      typeof made === 'number'
        ? made
        : verbs.cmConnectQueuePair(id, made.handle, lane.settings) ||
          verbs.cmAccept(id, made.number, lane.settings);
    if (result < 0) {
      this.reset();
      if (state.kind !== 'idle') this.retries?.postpone(lane.describe('could not accept'), this.dial);
      return result;
    }
    this.state = { kind: 'accepted', id };
    this.channel.handle(id, (event) => this.confirmed(event));
    return undefined;
  }

  private readonly dial = (): void => {
    if (this.state.kind !== 'idle') return;
    const dial = new Dial(this.context, this.channel, this.lane, this.request, (result) =>
      this.dialled(result),
    );
    this.state = { kind: 'dialling', dial };
  };

  private dialled(result: DialResult): void {
    this.state = { kind: 'idle' };
    switch (result.kind) {
      case 'connected':
        return this.becomeUp(result.id);
      case 'deferred':
        return defined(this.retries).postpone(this.lane.describe(result.cause), this.dial);
      case 'failed':
        return defined(this.retries).failed(this.lane.describe(result.cause), this.dial, result.hint);
    }
  }

  private confirmed(event: CmEvent): void {
    if (event.name === 'RDMA_CM_EVENT_ESTABLISHED') return this.becomeUp(event.id);
    this.reset();
    this.retries?.postpone(this.lane.describe(describeEvent(event)), this.dial);
  }

  private becomeUp(id: number): void {
    this.state = { kind: 'up' };
    this.retries?.cancel();
    this.channel.handle(id, ({ name }) => {
      if (name === 'RDMA_CM_EVENT_DEVICE_REMOVAL') this.lane.lose('link', name);
      else if (name !== 'RDMA_CM_EVENT_ADDR_CHANGE') this.lane.lose('consequence', name);
    });
    this.lane.connected();
  }

  private reset(): void {
    if (this.state.kind === 'dialling') this.state.dial.abandon();
    this.lane.destroyQueuePair();
    if (this.state.kind === 'accepted') this.channel.destroy(this.state.id);
    this.state = { kind: 'idle' };
  }
}
