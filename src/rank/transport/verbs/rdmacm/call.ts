// One id's way to a port of a peer: its address, then its route. The kernel would wait for minutes at
// some steps, so each has a deadline of ours.

import { defined } from '../../../../core/assert.ts';
import type { Timer } from '../../../progress/reactor.ts';
import { errorText } from '../../../system.ts';
import type { TransportContext } from '../../transport.ts';
import { verbs, type CmEvent } from '../addon.ts';
import type { Lane } from '../lane.ts';
import { describeEvent, type Channel } from './channel.ts';

export interface Caller {
  routed(call: Call): void;
  /** Any event after that. */
  answered(event: CmEvent, call: Call): void;
  failed(cause: string): void;
}

export class Call {
  readonly id: number;
  private deadline: Timer | undefined;
  private stage: 'resolving' | 'routed' | 'ended' = 'resolving';

  constructor(
    private readonly context: TransportContext,
    private readonly channel: Channel,
    private readonly lane: Lane,
    port: number,
    private readonly caller: Caller,
  ) {
    this.id = channel.bind(lane.rail.address!, (event) => this.handle(event));
    if (this.id < 0) this.within(0, () => caller.failed(`rdma_bind_addr: ${errorText(this.id)}`));
    else
      this.resolve('rdma_resolve_addr', (ms) =>
        verbs.cmResolveAddress(this.id, defined(lane.remote.cm).address, port, ms),
      );
  }

  /** Calls `late` unless an event comes first. */
  within(ms: number, late: () => void): void {
    this.deadline?.cancel();
    this.deadline = this.context.reactor.after(ms, late);
  }

  end(): void {
    this.deadline?.cancel();
    if (this.id > 0 && this.stage !== 'ended') this.channel.destroy(this.id);
    this.stage = 'ended';
  }

  private resolve(name: string, begin: (timeoutMs: number) => number): void {
    const { btl_openib_connect_rdmacm_resolve_timeout: timeout, btl_base_connect_timeout: seconds } =
      this.context.params;
    const result = begin(timeout);
    const cause = `${name}: ${result < 0 ? errorText(result) : 'no answer'}`;
    this.within(result < 0 ? 0 : timeout + seconds * 1000, () => this.caller.failed(cause));
  }

  private handle(event: CmEvent): void {
    this.deadline?.cancel();
    if (this.stage === 'routed') this.caller.answered(event, this);
    else if (event.name === 'RDMA_CM_EVENT_ADDR_RESOLVED')
      this.resolve('rdma_resolve_route', (ms) =>
        verbs.cmResolveRoute(this.id, ms, this.lane.settings.trafficClass),
      );
    else if (event.name !== 'RDMA_CM_EVENT_ROUTE_RESOLVED') this.caller.failed(describeEvent(event));
    else {
      this.stage = 'routed';
      this.caller.routed(this);
    }
  }
}
