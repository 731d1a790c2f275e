// Shows and files what one job sends, and ends with its report.

import type { Interruption, StopSignal } from '../../core/failure.ts';
import { obtain } from '../../core/keyed.ts';
import { nodeClock } from '../../core/node-clock.ts';
import type { OutputSource, StreamName } from '../../core/output.ts';
import type { JobCommand, JobUpdate, Outcome } from '../../hnp/client-protocol.ts';
import { exitStatusOf } from '../../hnp/exit-status.ts';
import { formatReport } from '../../hnp/report.ts';
import { FileWriter } from '../../iof/present/file-writer.ts';
import { LogFiles } from '../../iof/present/log-files.ts';
import { Presenter } from '../../iof/present/presenter.ts';
import type { JobInvocation } from '../options/parse.ts';
import { createTracer, type Tracer } from '../tracing.ts';
import { accountAsJson, describeStats } from './account-text.ts';
import { describeHeld } from './held-ranks.ts';
import { LastWords } from './last-words.ts';
import { Outlets } from './outlets.ts';
import type { Screen } from './screen.ts';

/** How long past the grace period a slow reader may keep an interrupted mpirun. */
const SLOW_READER_MS = 1000;

export type OutputTerms = Pick<JobInvocation, 'request' | 'output' | 'tracing' | 'quiet' | 'reportFiles'>;

export class JobOutput {
  interruptedBy?: StopSignal;
  private readonly outlets: Outlets;
  private readonly presenter: Presenter;
  private readonly writers: FileWriter[] = [];
  private readonly logs?: LogFiles;
  private readonly tracer?: Tracer;
  private readonly sources = new Map<string, OutputSource>();
  private readonly lastWords = new LastWords();
  private timedOut = false;
  /** The first thing to go wrong with the output or stdin. */
  private failure?: Interruption;

  constructor(
    private readonly terms: OutputTerms,
    private readonly screen: Screen,
    private readonly command: (command: JobCommand) => void,
    /** The process by which orte-ps knows the job. */
    private readonly ownerPid: number,
  ) {
    const { request, output, tracing } = terms;
    const notice = (text: string): void => this.notice(text);
    this.outlets = new Outlets(screen);
    this.presenter = new Presenter(output, screen, nodeClock);
    screen.onFailure = (cause) => this.fail(cause);
    if (!request.dryRun && (output.files || output.patterns)) {
      const writer = this.createWriter((reason) => this.fail({ kind: 'io', reason }));
      this.logs = new LogFiles(output, writer, notice);
    }
    const isTraced = Object.keys(tracing.levels).length > 0;
    // A trace that cannot be written is no reason to end the job.
    if (isTraced) this.tracer = createTracer(tracing, screen, this.createWriter(notice));
  }

  handle(event: Exclude<JobUpdate, { type: 'want_input' | 'suspended' | 'finished' }>): void {
    const { screen, presenter, logs } = this;
    switch (event.type) {
      case 'world':
        return logs?.begin(event.index, event.size);
      case 'output':
        for (const [sender, ...content] of event.chunks) this.write(this.intern(sender), ...content);
        screen.flush();
        return this.outlets.whenRoom(() =>
          this.command({ type: 'consumed', job: event.job, cost: event.cost }),
        );
      case 'restart':
        logs?.restart(event.attempt);
        presenter.restart(event.attempt);
        screen.print('stderr', event.report + this.quoteCulprit(event));
        return this.lastWords.clear();
      case 'print':
        return screen.print(event.stream, event.text);
      case 'notice':
        return this.notice(event.text);
      case 'waiting':
        return screen.showProgress(this.terms.quiet ? '' : event.text);
      case 'trace':
        return this.tracer?.log(event);
      case 'held':
        return screen.print('stderr', describeHeld(event.ranks, this.ownerPid));
      case 'hurry':
        return this.hurry(false);
    }
  }

  /** Prints the report after the last output. What became of that output may add to the outcome. */
  async conclude(outcome: Outcome): Promise<Outcome> {
    const { screen, outlets } = this;
    this.presenter.close();
    this.logs?.close();
    this.tracer?.close();
    screen.showProgress('');
    await outlets.drain();
    for (const writer of this.writers) writer.closeAll();
    await outlets.drain();
    await this.fileAccount(outcome);
    const report = this.reportOf(outcome);
    const status = this.statusOf(outcome);
    const { output, request } = this.terms;
    if (output.json && !request.dryRun) screen.print('stdout', accountAsJson({ ...outcome, status, report }));
    const withQuote = report + this.quoteCulprit(outcome);
    screen.print('stderr', withQuote, true);
    if (request.stats && outcome.account) screen.print('stderr', describeStats(outcome.account), true);
    await outlets.drain();
    outlets.close();
    return { status, report: withQuote };
  }

  fail(cause: Interruption): void {
    if (this.failure) return;
    this.failure = cause;
    this.command({ type: 'interrupt', cause });
  }

  timeOut(): void {
    this.timedOut = true;
    this.hurry(false);
  }

  hurry(atOnce: boolean): void {
    this.outlets.hurry(atOnce ? 0 : this.terms.request.graceSeconds * 1000 + SLOW_READER_MS);
  }

  private write(source: OutputSource, stream: StreamName, bytes: Uint8Array, topic?: string): void {
    const { isInteractive, stdin } = this.terms.request;
    const isCopied = this.logs?.write(source, stream, bytes) ?? true;
    // A debugger draws its own screen, so it gets no tag and no filter.
    if (isInteractive && source.world === 0 && source.rank === stdin) return this.screen.add('stdout', bytes);
    const isShown = isCopied && this.presenter.write(source, stream, bytes, topic);
    this.lastWords.add(source, stream, bytes, isShown);
  }

  private quoteCulprit({ culprit }: Pick<Outcome, 'culprit'>): string {
    return culprit && !this.terms.output.json ? this.lastWords.quote(this.intern(culprit)) : '';
  }

  private async fileAccount(outcome: Outcome): Promise<void> {
    const { reportFiles, request } = this.terms;
    if (reportFiles.length === 0 || request.dryRun) return;
    const json = accountAsJson({
      ...outcome,
      status: this.statusOf(outcome),
      report: this.reportOf(outcome),
    });
    const writer = this.createWriter((reason) => (this.failure ??= { kind: 'io', reason }));
    for (const path of reportFiles) writer.write(path, Buffer.from(json));
    await this.outlets.drain();
    writer.closeAll();
    await this.outlets.drain();
  }

  private reportOf({ status, report }: Outcome): string {
    const { failure } = this;
    // As for any command in a pipeline, `| head` is nothing to complain of.
    if (failure?.kind === 'reader-gone') return report;
    const isUntold = failure?.kind === 'io' && (status === 0 || !report.includes(failure.reason));
    const lines = [...(isUntold ? [failure.reason] : []), ...this.outlets.describeLosses()];
    return report ? report + lines.map((line) => `  ${line}\n`).join('') : formatReport(lines);
  }

  /** The ranks may have succeeded, and their output still not all have got out. */
  private statusOf({ status }: Outcome): number {
    if (status !== 0) return status;
    if (this.failure) return exitStatusOf(this.failure);
    if (this.interruptedBy) return exitStatusOf({ kind: 'interrupted', signal: this.interruptedBy });
    if (!this.outlets.hasDropped) return 0;
    return this.timedOut ? exitStatusOf({ kind: 'timeout', seconds: 0 }) : 1;
  }

  private createWriter(failed: (reason: string) => void): FileWriter {
    const writer = new FileWriter({ progressed: () => this.outlets.wake(), failed });
    this.writers.push(writer);
    this.outlets.addWriter(writer, (text) => this.notice(text));
    return writer;
  }

  private notice(text: string): void {
    if (!this.terms.quiet) this.screen.print('stderr', `mpirun: ${text}\n`);
  }

  /** The presenter tells ranks apart by their source object. */
  private intern(source: OutputSource): OutputSource {
    return obtain(this.sources, `${source.world} ${source.rank}`, () => source);
  }
}
