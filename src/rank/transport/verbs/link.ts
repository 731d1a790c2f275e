// The verbs link to one rank. Frames keep their order by all taking one lane, that of the sender's nearest
// adapter. Large messages are read over every lane.

import { copyBytes } from '../../bytes.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import type { Endpoint, Link, Offer, TransportContext } from '../transport.ts';
import { Credits, RESERVED_PER_PEER } from './credits.ts';
import { BUFFER_SIZE, type LaneOwner } from './device.ts';
import { Lane, type Connector, type Rail } from './lane.ts';
import { frameLaneOf, type RailAddress } from './rails.ts';
import { offerOver, StripedReader } from './striping.ts';

/** Kind and word. The completion has the length. */
const HEADER_SIZE = 8;

export class VerbsLink implements Link, LaneOwner {
  readonly transport = 'openib';
  readonly eagerLimit = BUFFER_SIZE - HEADER_SIZE;
  readonly dataLimit = this.eagerLimit;
  private readonly lanes: Lane[];
  private readonly first: Lane;
  private readonly credits: Credits;
  private readonly reader: StripedReader;
  private connect: (() => void) | undefined;
  private up = false;

  constructor(
    context: TransportContext,
    peer: ModexEntry,
    private readonly endpoint: Endpoint,
    pairs: readonly (readonly [Rail, RailAddress])[],
    connector: Connector,
  ) {
    this.lanes = pairs.map(([rail, remote]) => new Lane(context, this, peer, rail, remote));
    this.first = this.lanes[frameLaneOf(pairs.map(([rail]) => rail.contact))]!;
    this.reader = new StripedReader(this.lanes);
    // The peer's frames arrive on the lane that it has chosen.
    const { device } = this.lanes[frameLaneOf(pairs.map(([, remote]) => remote))]!.rail;
    this.credits = new Credits((count) => device.promiseSpare(count));
    const problem = device.promiseReceives(RESERVED_PER_PEER);
    if (problem)
      context.fail({
        blame: 'local',
        peer,
        what: 'could not connect to',
        details: [`device ${device.name}: ${problem}`],
      });
    else this.connect = connector.add(this.lanes);
  }

  send(kind: number, word: number, bytes: Uint8Array, start: number, length: number): boolean {
    if (!this.up) {
      const { connect } = this;
      this.connect = undefined;
      connect?.();
      return false;
    }
    if (this.credits.available === 0) return false;
    const slot = this.first.hasRoom ? this.first.rail.device.sends.free.pop() : undefined;
    if (!slot) {
      this.first.rail.device.waitingForRoom.add(this.resume);
      return false;
    }
    slot.bytes.writeInt32LE(kind, 0);
    slot.bytes.writeInt32LE(word, 4);
    copyBytes(bytes, start, length, slot.bytes, HEADER_SIZE);
    this.credits.available--;
    this.first.send(slot, HEADER_SIZE + length, this.credits.take());
    return true;
  }

  offer(bytes: Uint8Array): Offer | undefined {
    return offerOver(this.lanes, bytes);
  }

  fetch(key: readonly number[], into: Uint8Array, done: (fetched: boolean) => void): void {
    this.reader.fetch(key, into, done);
  }

  laneIsUp(): void {
    this.up = this.lanes.every(({ up }) => up);
    if (!this.up) return;
    this.reader.resume();
    this.resume();
  }

  received(buffer: Buffer, length: number): void {
    if (length > 0)
      this.endpoint.frame(
        buffer.readInt32LE(0),
        buffer.readInt32LE(4),
        buffer,
        HEADER_SIZE,
        length - HEADER_SIZE,
      );
  }

  settleCredit(wasFrame: boolean, returned: number): void {
    if (wasFrame) this.credits.consumed();
    this.credits.available += returned;
    this.resume();
  }

  private readonly resume = (): void => {
    if (!this.up) return;
    this.endpoint.writable();
    if (!this.credits.overdue) return;
    if (this.first.hasRoom) this.first.send(undefined, 0, this.credits.take());
    else this.first.rail.device.waitingForRoom.add(this.resume);
  };
}
