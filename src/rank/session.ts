// One rank's life from init to finalize: joins the launcher, the transports and the messenger.

import { writeSync } from 'node:fs';
import { BTL_PARAMS } from '../core/params/btl.ts';
import { readParams } from '../core/params/param.ts';
import { isUserError } from '../core/user-error.ts';
import { delayFor, describeFailure } from './failures.ts';
import { Messenger } from './messages/messenger.ts';
import { Reactor } from './progress/reactor.ts';
import { WaitNotes } from './progress/wait-notes.ts';
import { Waiter } from './progress/waiter.ts';
import type { Failure } from './transport/transport.ts';
import { Transports } from './transport/transports.ts';
import { cardKey, lookUp, publish, type Card } from './wire-up/cards.ts';
import { identify, type Identity } from './wire-up/identity.ts';
import { PmiClient } from './wire-up/pmi-client.ts';

/** How long an aborting rank waits to be killed before it exits by itself. */
const ABORT_PATIENCE_MS = 5000;

/** In one write, which needs no event loop and keeps the line whole. */
function printError(text: string): void {
  try {
    writeSync(2, `${text}\n`);
  } catch {
    // With stderr closed or full, there is nobody to tell.
  }
}

export class Session {
  readonly reactor = new Reactor();
  readonly pmi: PmiClient | undefined;
  readonly identity: Identity;
  readonly waiter: Waiter;
  readonly messenger: Messenger;
  /** Replaces ending the job, for a program that tests links. */
  onFailure: ((failure: Failure) => void) | undefined;
  private transports!: Transports;
  private readonly card: Card;
  private finalizeTimeoutMs = 0;
  private finalizing = false;

  private constructor(env: NodeJS.ProcessEnv) {
    this.pmi = PmiClient.connect(env, this.reactor, (why) => {
      printError(`orte-ts: a rank (pid ${process.pid}) lost its launcher: ${why}`);
      process.exit(1);
    });
    const { rank, size, host, machine, crowded } = (this.identity = identify(env, this.pmi !== undefined));
    this.card = { rank, host, machine };
    this.waiter = new Waiter(
      this.reactor,
      crowded,
      new WaitNotes(this.reactor, (note) => this.pmi?.note(note)),
    );
    this.messenger = new Messenger(size, {
      link: (peer, endpoint) => this.transports.link(this.cardOf(peer), endpoint),
      detached: (operation) =>
        this.abort(1, `${operation.describe()}: its array was transferred or shrunk meanwhile`),
    });
  }

  static async start(env: NodeJS.ProcessEnv): Promise<Session> {
    const session = new Session(env);
    try {
      session.openTransports(env);
    } catch (error) {
      // One report from the launcher, in place of a stack trace from every rank.
      if (session.pmi && isUserError(error)) session.abort(1, error.message);
      throw error;
    }
    if (session.pmi) publish(session.pmi, cardKey(session.card.rank), session.card);
    await session.meetAll('init');
    return session;
  }

  /** A barrier through the launcher, which needs no link between ranks. */
  async meetAll(name: string): Promise<void> {
    if (this.pmi) await this.waiter.promise(this.pmi.barrier(`all ranks to reach ${name}`), () => {});
  }

  /** Links stay open until every rank is here, so none closes on a message that is still wanted. */
  async finalize(): Promise<void> {
    this.finalizing = true;
    await this.meetAll('finalize');
    this.waiter.abandon('still pending when every rank had finalized');
    this.transports.close();
    this.pmi?.finalize(this.finalizeTimeoutMs);
    this.reactor.close();
  }

  abort(code: number, message: string): never {
    if (!this.pmi?.ours)
      printError(`orte-ts: rank ${this.card.rank} aborted with code ${code}\n${message}`.trim());
    this.pmi?.abort(code, message, ABORT_PATIENCE_MS);
    process.exit(code % 256 || 1);
  }

  private cardOf(rank: number): Card {
    return rank === this.card.rank ? this.card : (lookUp(this.pmi!, cardKey(rank)) as Card);
  }

  private openTransports(env: NodeJS.ProcessEnv): void {
    const { card, reactor } = this;
    const { size, localRank, localSize } = this.identity;
    const params = readParams(BTL_PARAMS, (name) => env[`OMPI_MCA_${name}`]);
    const say = (text: string): void => printError(`[${card.host}:${process.pid}] btl: ${text}`);
    this.finalizeTimeoutMs = params.btl_base_finalize_timeout * 1000;
    this.transports = new Transports(
      {
        ...{ card, size, localSize, params, reactor },
        meet: (rank) => void (rank >= 0 && rank < size && this.messenger.peer(rank)),
        fail: (failure) => this.fail(failure),
        trace: (level, text) => void (level <= params.btl_base_verbose && say(text)),
      },
      (warning) => void (localRank === 0 && say(warning)),
    );
  }

  private fail(failure: Failure): void {
    if (this.onFailure) return this.onFailure(failure);
    const abort = (): never => this.abort(1, describeFailure(failure, this.card));
    const delay = delayFor(failure, this.finalizing ? this.finalizeTimeoutMs : undefined);
    if (delay === 0) abort();
    this.reactor.after(delay, abort);
  }
}
