// Paces the tries at one connection, and gives up after the last.

import { plural } from '../../core/phrases.ts';
import type { Timer } from '../progress/reactor.ts';
import type { ModexEntry } from '../wire-up/modex.ts';
import { CHECK_LINKS_HINT, type TransportContext } from './transport.ts';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

export class Retries {
  private readonly started = performance.now();
  private failures = 0;
  private pause: Timer | undefined;

  constructor(
    private readonly context: TransportContext,
    private readonly peer: ModexEntry,
  ) {}

  failed(cause: string, again: () => void, hint = CHECK_LINKS_HINT): void {
    const { context, peer } = this;
    if (this.failures++ < context.params.btl_base_connect_retries) return this.postpone(cause, again);
    const seconds = ((performance.now() - this.started) / 1000).toFixed(1);
    const tries = `${plural(this.failures, 'try', 'tries')} in ${seconds} s`;
    context.fail({
      blame: 'link',
      peer,
      what: 'could not connect to',
      details: [`${cause}, ${tries}`, hint],
    });
  }

  /** Tries again without counting this one. The pause is random, so that ranks that failed together part. */
  postpone(cause: string, again: () => void): void {
    const ms = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** this.failures) * (0.5 + Math.random() / 2);
    this.context.trace(5, `rank ${this.peer.rank}: ${cause}; trying again in ${Math.round(ms)} ms`);
    this.cancel();
    this.pause = this.context.reactor.after(ms, again);
  }

  cancel(): void {
    this.pause?.cancel();
  }
}
