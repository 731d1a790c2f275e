// Starts sends and receives. It does no I/O of its own: links do that, and a Waiter drives them.

import { PostedReceives, UnexpectedMessages } from './matching.ts';
import { Peer, type Arrival, type PeerContext } from './peer.ts';
import { Receive, Send } from './requests.ts';

const KIB = 1024;

/** All senders together may leave 32 MiB with a rank, but each at least 16 KiB and at most 1 MiB. */
function windowFor(size: number): number {
  return Math.max(16 * KIB, Math.min(KIB * KIB, Math.floor((32 * KIB * KIB) / size)));
}

export class Messenger {
  private readonly peers = new Map<number, Peer>();
  private readonly context: PeerContext;

  constructor(size: number, { link, detached }: Pick<PeerContext, 'link' | 'detached'>) {
    const posted = new PostedReceives();
    const unexpected = new UnexpectedMessages<Arrival>();
    this.context = { posted, unexpected, window: windowFor(size), link, detached };
  }

  /** Made on first use, so a rank pays only for the peers that it talks to. */
  peer(rank: number): Peer {
    let peer = this.peers.get(rank);
    if (peer === undefined) {
      peer = new Peer(rank, this.context);
      this.peers.set(rank, peer);
    }
    return peer;
  }

  send(dest: number, tag: number, bytes: Uint8Array, atOnce = false): Send {
    const send = new Send(dest, tag, bytes);
    this.peer(dest).send(send, atOnce);
    return send;
  }

  receive(source: number, tag: number, into: Uint8Array): Receive {
    const receive = new Receive(source, tag, into);
    const arrival = this.context.unexpected.take(source, tag);
    if (arrival !== undefined) arrival(receive);
    else this.context.posted.add(receive);
    const link = this.peers.get(source)?.link;
    // Peeking at a socket while a long message pours into it would only fight the kernel for its lock.
    if (link !== undefined && into.length <= link.eagerLimit) receive.link = link;
    return receive;
  }

  hasArrived(source: number, tag: number): boolean {
    return this.context.unexpected.has(source, tag);
  }
}
