// Connects to one rank by trying all of its addresses at once. The first that the right rank answers wins.

import type { Timer } from '../../progress/reactor.ts';
import { errorText, READABLE, system, WRITABLE } from '../../system.ts';
import type { ModexEntry } from '../../wire-up/modex.ts';
import { Retries } from '../retries.ts';
import type { TransportContext } from '../transport.ts';
import type { Listening } from './addresses.ts';
import { expect, say, tune } from './exchange.ts';
import { answerGreeting, checkConfirmation, GREETING_SIZE, PROOF_SIZE } from './handshake.ts';

interface Call {
  readonly fd: number;
  readonly to: string;
  /** The peer's kernel has answered. The rank itself may be busy for as long as it likes. */
  reached: boolean;
}

export class Dialler {
  private readonly calls = new Set<Call>();
  private readonly retries: Retries;
  private errors: string[] = [];
  private deadline: Timer | undefined;
  private answered: Call | undefined;
  private needed = true;

  constructor(
    private readonly context: TransportContext,
    peer: ModexEntry,
    private readonly target: { readonly key: string; readonly addresses: readonly Listening[] },
    private readonly connected: (fd: number, to: string) => void,
  ) {
    this.retries = new Retries(context, peer);
    this.dial();
  }

  /** The peer has connected to us. A call that it may already have taken is seen through. */
  stop(): void {
    this.needed = false;
    this.retries.cancel();
    this.hangUpAllBut(this.answered);
  }

  close(): void {
    this.answered = undefined;
    this.stop();
  }

  private dial(): void {
    const { reactor, params } = this.context;
    this.errors =
      this.target.addresses.length > 0 ? [] : ['the peer has no address that leads away from this host'];
    this.answered = undefined;
    for (const [address, port] of this.target.addresses) {
      const call = { fd: system.connectTo(address, port), to: `${address} port ${port}`, reached: false };
      if (call.fd < 0) this.errors.push(`${call.to}: ${errorText(call.fd)}`);
      else {
        this.calls.add(call);
        reactor.watch(call.fd, () => this.awaitGreeting(call), READABLE | WRITABLE);
      }
    }
    this.deadline = reactor.after(params.btl_base_connect_timeout * 1000, () => {
      for (const call of [...this.calls]) if (!call.reached) this.drop(call, 'no answer');
    });
    this.retryIfNoneLeft();
  }

  private awaitGreeting(call: Call): void {
    call.reached = true;
    tune(call.fd);
    this.expect(call, GREETING_SIZE, (greeting) => {
      const answer = answerGreeting(this.target.key, greeting, this.context.contact.rank);
      if (!answer) return this.drop(call, 'another program answered');
      this.answered = call;
      this.hangUpAllBut(call);
      say(call.fd, answer);
      this.expect(call, PROOF_SIZE, (confirmation) => {
        if (!checkConfirmation(this.target.key, answer, confirmation))
          return this.drop(call, 'a wrong proof');
        this.calls.delete(call);
        this.connected(call.fd, call.to);
      });
    });
  }

  private expect(call: Call, size: number, heard: (bytes: Buffer) => void): void {
    expect(this.context.reactor, call.fd, size, heard, (why) => this.drop(call, why));
  }

  private drop(call: Call, why: string): void {
    this.hangUp(call);
    this.errors.push(`${call.to}: ${why}`);
    this.retryIfNoneLeft();
  }

  private retryIfNoneLeft(): void {
    if (this.calls.size > 0 || !this.needed) return;
    this.deadline?.cancel();
    this.retries.failed(`tcp: ${this.errors.join('; ')}`, () => this.dial());
  }

  private hangUpAllBut(kept: Call | undefined): void {
    this.deadline?.cancel();
    for (const call of this.calls) if (call !== kept) this.hangUp(call);
  }

  private hangUp(call: Call): void {
    this.calls.delete(call);
    this.context.reactor.closeDescriptor(call.fd);
  }
}
