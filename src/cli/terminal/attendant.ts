// Attends one run on the user's behalf: shows what it sends, and passes on stdin and signals.

import type { Interruption, StopSignal } from '../../core/failure.ts';
import { obtain } from '../../core/keyed.ts';
import type { OutputSource } from '../../core/output.ts';
import { isUserError } from '../../core/user-error.ts';
import { exitStatusOf } from '../../hnp/exit-status.ts';
import type { Outcome, RunCommand, RunEvent } from '../../hnp/run-protocol.ts';
import { createPresenter, type Presenter } from '../../iof/present/presenter.ts';
import type { JobInvocation } from '../options/parse.ts';
import type { Tracer } from '../tracing.ts';
import { Keyboard } from './keyboard.ts';
import type { Screen } from './screen.ts';
import { Signals } from './signals.ts';

/** How long past the grace period a slow reader may keep an interrupted mpirun. */
const SLOW_READER_MS = 2000;

export class Attendant {
  /** Set by whoever starts the run. */
  command: (command: RunCommand) => void = () => {};
  readonly outcome: Promise<Outcome>;
  tracer?: Tracer;
  private finished!: (outcome: Outcome) => void;
  private presenter?: Presenter;
  private readonly sources = new Map<string, OutputSource>();
  private readonly keyboard: Keyboard;
  private readonly signals: Signals;
  private interruptedBy?: StopSignal;
  private timedOut = false;

  constructor(
    private readonly invocation: JobInvocation,
    private readonly screen: Screen,
    payloadDir: string,
    underNohup: boolean,
  ) {
    this.outcome = new Promise((resolve) => (this.finished = resolve));
    if (!invocation.request.dryRun)
      this.presenter = createPresenter(invocation.output, (stream, bytes) => screen.add(stream, bytes));
    screen.onFailure = (cause) => this.command({ type: 'interrupt', cause });
    this.keyboard = new Keyboard(
      payloadDir,
      (bytes) => this.command({ type: 'input', bytes }),
      (reason) => screen.fail({ kind: 'io', reason }),
    );
    this.signals = new Signals(
      {
        command: (command) => this.command(command),
        running: (running) => this.keyboard.reconsider(running),
        impatient: (signal, atOnce) => {
          this.interruptedBy ??= signal;
          this.hurry(atOnce);
        },
      },
      underNohup,
    );
  }

  handle(event: RunEvent): void {
    const { screen, invocation } = this;
    switch (event.type) {
      case 'world':
        return this.present((presenter) => presenter.begin(event.index, event.size));
      case 'output':
        this.present((presenter) => {
          for (const [source, stream, bytes] of event.chunks)
            presenter.write(this.intern(source), stream, bytes);
        });
        return screen.whenRoom(() => this.command({ type: 'consumed', job: event.job, cost: event.cost }));
      case 'print':
        return screen.print(event.stream, event.text);
      case 'notice':
        return screen.print('stderr', invocation.quiet ? '' : `mpirun: ${event.text}\n`);
      case 'waiting':
        return screen.showProgress(invocation.quiet ? '' : event.text);
      case 'trace':
        return this.tracer?.log(event);
      case 'want_input':
        return this.keyboard.want(event.bytes);
      case 'suspended':
        return this.signals.suspended();
      case 'timed_out':
        this.timedOut = true;
        return this.hurry(false);
      case 'finished':
        return this.finished(event);
    }
  }

  /** Gives the verdict after the last output, and returns the exit status. */
  async conclude({ status, report }: Outcome): Promise<number> {
    const { screen } = this;
    await this.keyboard.close();
    this.present((presenter) => presenter.close());
    await this.tracer?.close();
    await screen.drain();
    const late: Interruption | undefined = status === 0 ? screen.failure : undefined;
    screen.print('stderr', late?.kind === 'io' ? `mpirun: ${late.reason}\n` : report);
    await screen.close();
    if (status !== 0) return status;
    // The ranks succeeded, but their output may not all have got out.
    if (screen.failure) return exitStatusOf(screen.failure);
    if (this.interruptedBy) return exitStatusOf({ kind: 'interrupted', signal: this.interruptedBy });
    return this.timedOut ? exitStatusOf({ kind: 'timeout', seconds: 0 }) : 0;
  }

  private hurry(atOnce: boolean): void {
    this.screen.hurry(atOnce ? 0 : this.invocation.request.graceSeconds * 1000 + SLOW_READER_MS);
  }

  private present(action: (presenter: Presenter) => void): void {
    try {
      if (this.presenter) action(this.presenter);
    } catch (error) {
      if (!isUserError(error)) throw error;
      this.presenter = undefined;
      // The run may be in the middle of the call that brought us here.
      process.nextTick(() => this.screen.fail({ kind: 'io', reason: error.message }));
    }
    this.screen.flush();
  }

  /** The presenter tells ranks apart by their source object. */
  private intern(source: OutputSource): OutputSource {
    return obtain(this.sources, `${source.world} ${source.rank}`, () => source);
  }
}
