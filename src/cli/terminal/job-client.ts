// Attends one job on the user's behalf: shows what it sends, and passes on stdin and signals.

import { nodeClock } from '../../core/node-clock.ts';
import type { JobCommand, JobUpdate, Outcome } from '../../hnp/client-protocol.ts';
import type { JobInvocation } from '../options/parse.ts';
import { describeDescriptor, terminalSize } from './descriptors.ts';
import { MpirLink } from './held-ranks.ts';
import { JobOutput } from './job-output.ts';
import type { Screen } from './screen.ts';
import { Signals } from './signals.ts';
import { StdinReader } from './stdin-reader.ts';

export class JobClient {
  /** Set by whoever starts the job. */
  command: (command: JobCommand) => void = () => {};
  readonly outcome: Promise<Outcome>;
  private finished!: (outcome: Outcome) => void;
  private readonly output: JobOutput;
  private readonly stdinReader: StdinReader;
  private readonly signals: Signals;
  private readonly mpir?: MpirLink;

  constructor(terms: JobInvocation, screen: Screen) {
    const { timeoutSeconds, callerPid, isInteractive } = terms.request;
    const output = new JobOutput(terms, screen, (command) => this.command(command), callerPid);
    this.output = output;
    this.outcome = new Promise((resolve) => (this.finished = resolve));
    this.stdinReader = new StdinReader(
      describeDescriptor(0).kind,
      isInteractive,
      (bytes) => this.command({ type: 'input', bytes }),
      (reason) => output.fail({ kind: 'io', reason }),
    );
    this.signals = new Signals({
      command: (command) => this.command(command),
      running: (running) => this.stdinReader.reconsider(running),
      impatient: (signal, atOnce) => {
        output.interruptedBy ??= signal;
        output.hurry(atOnce);
      },
    });
    if (terms.mpirFd) this.mpir = new MpirLink(terms.mpirFd, () => this.command({ type: 'release' }));
    if (isInteractive) process.on('SIGWINCH', () => this.resize());
    // The job may be over by then, and only its last output wait for the reader.
    if (timeoutSeconds) nodeClock.after(timeoutSeconds * 1000, () => output.timeOut());
  }

  handle(event: JobUpdate): void {
    if (event.type === 'want_input') this.stdinReader.want(event.bytes);
    else if (event.type === 'suspended') this.signals.suspended();
    else if (event.type === 'finished') this.finished(event);
    else if (event.type === 'held' && this.mpir) this.mpir.send(event.ranks);
    else this.output.handle(event);
  }

  /** Returns the exit status. */
  async conclude(outcome: Outcome): Promise<number> {
    this.stdinReader.close();
    return (await this.output.conclude(outcome)).status;
  }

  private resize(): void {
    const size = terminalSize();
    if (size) this.command({ type: 'resize', size });
  }
}
