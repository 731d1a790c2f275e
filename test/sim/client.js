// A simulated mpirun: it submits one job, feeds its stdin, and reads its output at the plan's pace.

import assert from 'node:assert/strict';
import { AttemptChecks } from './attempt-checks.js';

export class SimClient {
  outcome;
  /** The attempt whose output is arriving. */
  attempt = 0;
  readerDone = 0;
  /** The daemons that earlier attempts' reports named as unconfirmed. */
  unconfirmed = new Set();
  #attempts = [];
  #inputSent = 0;
  #inputEnded = false;

  /**
   * A job's plan gives `size` and `scriptOf(proc, attempt)`, and may give `byNode`, `children`, `maxRestarts`,
   * `minRanks`, `stallSeconds`, `survivesLosses`, `torchEnv`, the `pieces` to preload, `timeoutSeconds`, `stdin` with its `input` and, on a DVM, the `delay` before it is submitted.
   */
  constructor(sim, index) {
    this.sim = sim;
    this.index = index;
    this.plan = sim.jobs[index];
    this.job = sim.hnp.submit(this.#request(), {}, (update) => this.#take(update));
  }

  checksOf(attempt) {
    return (this.#attempts[attempt] ??= new AttemptChecks(this.sim, this.plan));
  }

  command(command) {
    this.sim.head.process.run(() => this.job.command(command));
  }

  #request() {
    const { sim, plan } = this;
    const names = [...sim.names, ...(sim.spares ?? []), ...(sim.laterNames ?? [])];
    const entries = names.map((name) => ({ address: { name }, slots: sim.slots }));
    return {
      commands: [{ argv: ['rank', `${this.index}`], cwd: '/', cwdRule: 'given', env: [], searchPath: [] }],
      preload: plan.pieces ? [{ name: 'input', path: `${plan.pieces}` }] : [],
      placement: {
        lists: [{ origin: '-H', bare: 'one', entries, alreadyLaunched: sim.isDvm }],
        apps: [{ lists: [0], size: plan.size }],
        policy: { spread: { kind: plan.byNode ? 'node' : 'fill' } },
      },
      environment: ['PATH=/bin'],
      setup: { umask: 0o22, limits: {}, terminal: { rows: 24, columns: 80 } },
      stdin: plan.stdin ?? 'none',
      graceSeconds: 10,
      timeoutSeconds: plan.timeoutSeconds,
      stackTraces: true,
      pty: true,
      dumbTerminal: false,
      displayMap: false,
      reportBindings: false,
      keepDescendants: false,
      maxRestarts: plan.maxRestarts ?? 0,
      minRanks: plan.minRanks,
      stallSeconds: plan.stallSeconds,
      survivesLosses: plan.survivesLosses ?? false,
      measures: true,
      torchEnv: plan.torchEnv ?? false,
      params: sim.params,
    };
  }

  #take(update) {
    assert(!this.outcome, `${update.type} came after the outcome`);
    this.sim.onUpdate?.(this, update);
    if (update.type === 'world' && update.index === 0) this.checksOf(this.attempt).size = update.size;
    if (update.text?.startsWith('a spawn failed')) this.checksOf(this.attempt).spawnFailed = true;
    if (update.type === 'output') this.#read(update);
    if (update.type === 'want_input')
      this.sim.head.process.after(this.sim.costs.localMs(), () => this.#feed(update.bytes));
    if (update.type === 'restart') {
      const { unclean } = this.job.life.attempt;
      for (const vpid of unclean.keys()) this.unconfirmed.add(vpid);
      if (unclean.size === 0) this.checksOf(this.attempt).allOutputDelivered();
      this.attempt = update.attempt;
    }
    if (update.type !== 'finished') return;
    this.outcome = { ...update, time: this.sim.time.now };
    // Outside the job's scope, which would take a failed check for a bug of the job's.
    this.sim.time.soon(() => this.sim.checks.finished(this));
    this.sim.clientFinished();
  }

  #read(update) {
    const { sim } = this;
    const checks = this.checksOf(this.attempt);
    checks.delivered(update.chunks);
    this.readerDone = Math.max(this.readerDone, sim.time.now) + sim.readerMs(update.cost);
    sim.head.process.after(this.readerDone - sim.time.now, () => {
      checks.consumed(update.chunks);
      this.command({ ...update, type: 'consumed' });
    });
  }

  #feed(wanted) {
    if (this.#inputEnded) return;
    const bytes = this.plan.input.subarray(this.#inputSent, this.#inputSent + wanted);
    this.#inputSent += bytes.length;
    if (bytes.length > 0) this.command({ type: 'input', bytes });
    this.#inputEnded = bytes.length < wanted;
    if (this.#inputEnded) this.command({ type: 'input', bytes: null });
  }
}
