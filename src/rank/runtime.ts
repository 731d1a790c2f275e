// One rank's life from init to finalize.

import { writeSync } from 'node:fs';
import { BTL_PARAMS, type BtlParams } from '../core/params/btl.ts';
import { readParams } from '../core/params/param.ts';
import { isUserError } from '../core/user-error.ts';
import { delayFor, describeFailure } from './failures.ts';
import type { Messenger } from './messages/messenger.ts';
import { openNetwork, type Network } from './network.ts';
import { Reactor } from './progress/reactor.ts';
import { WaitNotes } from './progress/wait-notes.ts';
import { Waiter } from './progress/waiter.ts';
import type { Failure } from './transport/transport.ts';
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

export class RankRuntime {
  readonly reactor = new Reactor();
  /** Undefined without a launcher, and after finalize. */
  pmi: PmiClient | undefined;
  readonly identity: Identity;
  readonly params: BtlParams;
  readonly waiter: Waiter;
  private readonly networks: Network[] = [];
  private finalizing = false;

  constructor(env: NodeJS.ProcessEnv) {
    this.pmi = PmiClient.connect(env, this.reactor, (why) => {
      printError(`orte-ts: a rank (pid ${process.pid}) lost its launcher: ${why}`);
      process.exit(1);
    });
    this.identity = identify(env, this.pmi !== undefined);
    this.params = this.orAbort(() => readParams(BTL_PARAMS, (name) => env[`OMPI_MCA_${name}`]));
    const notes = new WaitNotes(this.reactor, (note) => this.pmi?.note(note));
    this.waiter = new Waiter(this.reactor, this.identity.crowded, notes);
  }

  /** All ranks call it together. By default, a link's failure ends the job. */
  async connect(fail = (failure: Failure): void => this.fail(failure)): Promise<Messenger> {
    const { identity, params, reactor, pmi: store, networks } = this;
    const network = this.orAbort(() =>
      openNetwork({
        name: `orte-ts-card${networks.length}`,
        identity,
        params,
        reactor,
        store,
        fail,
        print: printError,
        detached: (operation) =>
          this.abort(1, `${operation.describe()}: its array was transferred or shrunk meanwhile`),
      }),
    );
    networks.push(network);
    await this.meetAll('init');
    return network.messenger;
  }

  /** A barrier through the launcher, which needs no link between ranks. */
  async meetAll(name: string): Promise<void> {
    const { pmi } = this;
    if (pmi) await this.waiter.promise(() => pmi.barrier(`all ranks to reach ${name}`));
  }

  /** Links stay open until every rank is here, so none closes on a message that is still wanted. */
  async finalize(): Promise<void> {
    this.finalizing = true;
    await this.meetAll('finalize');
    this.waiter.abandon('still pending when every rank had finalized');
    for (const network of this.networks) network.close();
    this.pmi?.finalize(this.params.btl_base_finalize_timeout * 1000);
    this.pmi = undefined;
    this.reactor.close();
  }

  abort(code: number, message: string): never {
    if (!this.pmi?.ours)
      printError(`orte-ts: rank ${this.identity.rank} aborted with code ${code}\n${message}`.trim());
    this.pmi?.abort(code, message, ABORT_PATIENCE_MS);
    process.exit(code % 256 || 1);
  }

  /** Gives the user one report from the launcher, in place of a stack trace from every rank. */
  private orAbort<Result>(step: () => Result): Result {
    try {
      return step();
    } catch (error) {
      if (isUserError(error)) this.abort(1, error.message);
      throw error;
    }
  }

  private fail(failure: Failure): void {
    const abort = (): never => this.abort(1, describeFailure(failure, this.identity));
    const delay = delayFor(
      failure,
      this.finalizing ? this.params.btl_base_finalize_timeout * 1000 : undefined,
    );
    if (delay === 0) abort();
    this.reactor.after(delay, abort);
  }
}
