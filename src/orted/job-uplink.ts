// A job's output and confirmations on their way through this daemon. The job stays here until every
// daemon at or below this one has confirmed, or has been lost.

import type { Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { contains, type Ranges } from '../core/ranges.ts';
import { costOf, OutputRelay, type OutputMessage, type OutputSupplier } from '../iof/output-relay.ts';
import type { JobDependencies } from './job-dependencies.ts';

export class JobUplink {
  readonly relay: OutputRelay;
  private readonly suppliers = new Map<Vpid, OutputSupplier>();
  /** Once the job is ending: whose confirmation has yet to leave, and whether it has reached us. */
  private unconfirmed?: Map<Vpid, 'awaited' | 'queued'>;

  constructor(
    private readonly deps: JobDependencies,
    sendUp: (message: OutputMessage) => void,
    private readonly over: () => void,
  ) {
    this.relay = new OutputRelay(deps.job, deps.clock, (message) => {
      sendUp(message);
      if (message.type === 'job_clean') this.strike(message.vpid);
    });
  }

  fromChild(message: OutputMessage, child: Vpid): void {
    if (message.type === 'job_clean') this.unconfirmed?.set(message.vpid, 'queued');
    this.relay.charge(this.supplierFor(child), costOf(message));
    this.relay.forward(message);
  }

  expectConfirmations(daemons: Ranges): void {
    const { router } = this.deps;
    const below = [...router.routes.keys(), ...router.closedRoutes.keys()].filter((vpid) =>
      contains(daemons, vpid),
    );
    this.unconfirmed = new Map([[router.vpid, 'queued'], ...below.map((vpid) => [vpid, 'awaited'] as const)]);
    this.forgetLost([...router.closedRoutes.keys()]);
  }

  /** Call with the daemons behind a link that has closed. Returns whether the job may have lost something. */
  forgetLost(subtree: readonly Vpid[]): boolean {
    if (!this.unconfirmed) return true;
    const lost = subtree.filter((vpid) => this.unconfirmed?.get(vpid) === 'awaited');
    // The daemons above us wait for them too, and must not stop before they have all that we took from them.
    for (const vpid of lost) {
      this.unconfirmed.set(vpid, 'queued');
      this.relay.forward({ type: 'job_clean', job: this.deps.job, vpid, stragglers: [], isLost: true });
    }
    return lost.length > 0;
  }

  private strike(vpid: Vpid): void {
    if (this.unconfirmed?.delete(vpid) && this.unconfirmed.size === 0) this.over();
  }

  private supplierFor(child: Vpid): OutputSupplier {
    const { job, router } = this.deps;
    return obtain(this.suppliers, child, (): OutputSupplier => ({
      grant: (bytes) => router.toChildren([child], { type: 'output_credit', job, bytes }),
    }));
  }
}
