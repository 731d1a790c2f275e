// One call of a collective. It starts each round as soon as the last has ended, with no promise in between.

import { defined } from '../../core/assert.ts';
import type { Messenger } from '../messages/messenger.ts';
import { Operation } from '../progress/operation.ts';
import type { Group, Rounds } from './group.ts';

const isPending = (message: Operation): boolean => !message.done;

export class Collective<Result> extends Operation<Result> implements Group {
  private readonly rounds: Rounds<Result>;
  private returned: Result | undefined = undefined;
  /** Those of this round. */
  private readonly messages: Operation[] = [];

  constructor(
    readonly rank: number,
    readonly size: number,
    private readonly messenger: Messenger,
    private readonly tag: number,
    algorithm: (group: Group) => Rounds<Result>,
  ) {
    super();
    this.rounds = algorithm(this);
    this.advance();
  }

  send(dest: number, bytes: Uint8Array): void {
    this.messages.push(this.messenger.send(dest, this.tag, bytes));
  }

  receive(source: number, into: Uint8Array): void {
    this.messages.push(this.messenger.receive(source, this.tag, into));
  }

  describe(): string {
    return defined(this.messages.findLast(isPending)).describe();
  }

  result(): Result {
    return this.returned as Result;
  }

  private advance(): void {
    try {
      while (!this.done) {
        const pending = this.messages.find(isPending);
        this.link = pending?.link;
        if (pending !== undefined) return pending.whenDone(() => this.advance());
        this.startRound();
      }
    } catch (error) {
      this.fail(error as Error);
    }
  }

  /** Throws if the last round failed. */
  private startRound(): void {
    while (this.messages.length > 0) {
      const { error } = this.messages.pop()!;
      if (error !== undefined) throw error;
    }
    const next = this.rounds.next();
    if (!next.done) return;
    this.returned = next.value;
    this.finish();
  }
}
