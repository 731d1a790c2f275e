// Connecting without the connection manager. GIDs and LIDs are on the modex entries from wire-up; on first use the
// two ranks swap queue pair numbers over TCP. Both do the same, so it does not matter who begins.

import { defined } from '../../../core/assert.ts';
import { NO_BYTES } from '../../bytes.ts';
import { Outbox } from '../../messages/outbox.ts';
import { errorText } from '../../system.ts';
import { packNumbers, unpackNumbers } from '../numbers.ts';
import { Retries } from '../retries.ts';
import { openTcp } from '../tcp/transport.ts';
import type { Endpoint, Route, TransportContext } from '../transport.ts';
import { verbs } from './addon.ts';
import { QUEUE_PAIR_HINT, type Connector, type Lane } from './lane.ts';

// Kinds of frame, apart from those of messages. The word is the lane's index.
const NUMBERS = 101;
const READY = 102;

class Handshake {
  private readonly psn = Math.floor(Math.random() * 2 ** 24);
  private retries: Retries | undefined;
  private theirs: number[] | undefined;
  private ready = 0;

  constructor(
    private readonly context: TransportContext,
    private readonly lane: Lane,
    private readonly tell: (kind: number, payload: Uint8Array) => void,
  ) {}

  begin(): void {
    if (this.retries) return;
    this.retries = new Retries(this.context, this.lane.peer);
    this.create();
  }

  heard(kind: number, numbers: number[]): void {
    if (kind === READY) return this.oneEndIsReady();
    this.theirs = numbers;
    if (this.lane.queuePair) this.connect();
    else this.begin();
  }

  private create(): void {
    const { lane } = this;
    const made = lane.createQueuePair();
    if (typeof made === 'number')
      return defined(this.retries).failed(
        lane.describe(`ibv_create_qp: ${errorText(made)}`),
        () => this.create(),
        QUEUE_PAIR_HINT,
      );
    this.tell(NUMBERS, packNumbers([made.number, this.psn]));
    if (this.theirs) this.connect();
  }

  private connect(): void {
    const { lane, psn } = this;
    const { port, pkeyIndex, gidIndex, portInfo } = lane.rail;
    const path = {
      port,
      pkeyIndex,
      gidIndex,
      psn,
      needsGrh: portInfo.needsGrh,
      hopLimit: 64,
      remoteNumber: defined(this.theirs)[0]!,
      remotePsn: defined(this.theirs)[1]!,
      remoteLid: lane.remote.lid,
      remoteGid: Buffer.from(lane.remote.gid, 'hex'),
    };
    // On RoCE this is where the peer's MAC address is looked for, and may not be found.
    const result = verbs.connectQueuePair(defined(lane.queuePair).handle, path, lane.settings);
    if (result < 0)
      return defined(this.retries).failed(lane.describe(`ibv_modify_qp: ${errorText(result)}`), () =>
        this.connect(),
      );
    this.tell(READY, NO_BYTES);
    this.oneEndIsReady();
  }

  private oneEndIsReady(): void {
    this.ready++;
    if (this.ready === 2) this.lane.connected();
  }
}

export function openOob(context: TransportContext): Connector {
  const tcp = openTcp(context, 'oob');
  return {
    add(lanes) {
      const endpoint: Endpoint = {
        frame: (kind, index, bytes, start, length) =>
          handshakes[index]?.heard(kind, unpackNumbers(bytes, start, length)),
        writable: () => outbox.flush(),
      };
      const outbox = new Outbox((tcp.route(defined(lanes[0]).peer) as Route).open(endpoint), () => {});
      const handshakes = lanes.map(
        (lane, index) => new Handshake(context, lane, (kind, payload) => outbox.send(kind, index, payload)),
      );
      return () => handshakes.forEach((handshake) => handshake.begin());
    },
    close: () => tcp.close(),
  };
}
