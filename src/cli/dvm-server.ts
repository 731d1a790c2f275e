// The process behind a DVM: an HNP that stays, and takes jobs on its control socket.

import { readable } from '../core/byte-text.ts';
import type { Failure } from '../core/failure.ts';
import { readFront } from '../core/front.ts';
import type { Cancel } from '../core/io.ts';
import { nodeClock } from '../core/node-clock.ts';
import { plural } from '../core/phrases.ts';
import { waitAtMost } from '../core/timers.ts';
import { isUserError, UserError } from '../core/user-error.ts';
import { describeCause, formatReport } from '../hnp/report.ts';
import type { JobRequest } from '../hnp/request.ts';
import type { Outcome } from '../hnp/client-protocol.ts';
import type { DvmEvents } from '../hnp/hnp.ts';
import type { Job } from '../hnp/job.ts';
import { describeAwaited } from '../hnp/status-report.ts';
import { readBuild } from '../plm/build.ts';
import { hostsOf, type PlacementRequest } from '../rmaps/index.ts';
import { onDvm } from '../rmaps/already-launched.ts';
import { askForReport, findControlSockets } from './control/client.ts';
import type { FromHead, Peer, ToHead } from './control/protocol.ts';
import { ControlServer, type DvmService } from './control/server.ts';
import type { DvmLog } from './dvm-log.ts';
import { HeadNode } from './head-node.ts';
import type { Caller } from './options/parse.ts';

/** Its reader has the grace period, and ranks that the reader held back have theirs after that. */
const stopTimeoutMs = (graceSeconds: number): number => (2 * graceSeconds + 15) * 1000;

const LOG_FLUSH_MS = 2000;

export interface DvmOptions {
  readonly name: string;
  /** Where relative paths in the parameters start. */
  readonly cwd: string;
  readonly idleSeconds: number;
  readonly placement: PlacementRequest;
  readonly params: JobRequest['params'];
}

export class DvmServer implements DvmService {
  readonly name: string;
  readonly logPath?: string;
  /** What there was to remark on while the daemons were launched. */
  readonly notices: string[] = [];
  private readonly head: HeadNode;
  private readonly control: ControlServer;
  private readonly build: string;
  private readonly launched: Promise<Failure | undefined>;
  private readonly idle: Promise<void>;
  private becameIdle!: () => void;
  private cancelIdleTimer?: Cancel;
  private stopping = false;

  constructor(
    private readonly options: DvmOptions,
    payloadDir: string,
    caller: Caller,
    private readonly log: DvmLog,
  ) {
    const { name, placement, params } = options;
    let settle: (failure?: Failure) => void;
    this.name = name;
    this.logPath = this.log.path;
    this.build = readBuild(payloadDir).id;
    this.launched = new Promise((resolve) => (settle = resolve));
    this.idle = new Promise((resolve) => (this.becameIdle = resolve));
    const persistent: DvmEvents = {
      ready: () => settle(),
      hostFailed: (failure) => {
        this.log.write('warn', describeCause(failure, this.head.hnp.daemons).join('\n  '));
        settle(failure);
      },
      notice: (text) => {
        this.log.write('warn', text);
        this.notices.push(text);
      },
      jobFinished: (job, outcome) => this.jobFinished(job, outcome),
    };
    this.head = new HeadNode({
      payloadDir,
      caller,
      hosts: hostsOf(placement),
      params,
      levels: {},
      persistent,
    });
    this.control = new ControlServer(this.head, this);
  }

  get waitingFor(): string {
    return describeAwaited(this.head.hnp.daemons.awaited());
  }

  /** Resolves with the number of hosts once they are up. */
  async whenUp(): Promise<number> {
    const { daemons } = this.head.hnp;
    await this.control.home.listening;
    // Looking only now, when others can see us, lets at most one of two simultaneous starts through.
    const rivals = await findControlSockets(({ dvm, pid }) => dvm === this.name && pid !== readFront().pid);
    const answers = await Promise.all(rivals.map(({ path }) => askForReport(path, false)));
    if (answers.some((answer) => answer !== 'gone'))
      throw new UserError(`a DVM named "${this.name}" is running already`);
    const failure = await Promise.race([
      this.launched,
      this.idle.then(() => ({ kind: 'refused', reason: 'stopped while starting' }) as const),
    ]);
    if (failure) throw new UserError(describeCause(failure, daemons).join('\n'));
    this.review();
    const hosts = daemons.up().filter(({ addresses }) => addresses.length > 0).length;
    this.log.write('info', `started as pid ${readFront().pid}, on ${plural(hosts, 'host')}`);
    return hosts;
  }

  submit(
    { build, request, levels }: Extract<ToHead, { type: 'submit' }>,
    peer: Peer<FromHead>,
  ): Job | undefined {
    try {
      if (this.stopping) throw new UserError(`the DVM "${this.name}" is stopping`);
      if (build !== this.build)
        throw new UserError(
          `the DVM "${this.name}" runs another build of orte-ts; stop it and start it again`,
        );
      const placement = onDvm(request.placement, this.options.placement);
      this.cancelIdleTimer?.();
      return this.head.hnp.submit({ ...request, placement }, levels, (event) => peer.send(event));
    } catch (error) {
      if (!isUserError(error)) throw error;
      peer.send({ type: 'finished', status: 1, report: formatReport(error.message.split('\n')) });
      return undefined;
    }
  }

  /** Running jobs get SIGTERM and their grace period. */
  stop(): void {
    this.stopping = true;
    const cause = { kind: 'io', reason: `the DVM "${this.name}" was stopped` } as const;
    for (const job of this.head.hnp.jobs) {
      job.command({ type: 'interrupt', cause });
      // Its mpirun may have stopped listening to us altogether.
      nodeClock.after(stopTimeoutMs(job.request.graceSeconds), () => job.command({ type: 'detach' }));
    }
    this.review();
  }

  /** Resolves once the DVM has been stopped or has idled out, and is gone. */
  async whenGone(): Promise<void> {
    await this.idle;
    this.log.write('info', 'stopping');
    // The log's file system may not answer.
    const logClosed = waitAtMost(nodeClock, LOG_FLUSH_MS, this.log.close());
    await Promise.all([this.control.close(), this.head.shutDown(), logClosed]);
  }

  /** Arguments may hold secrets, so only the programs are named. */
  private jobFinished({ request, life }: Job, { status, report }: Outcome): void {
    const programs = request.commands.map(({ argv }) => readable(argv[0] ?? '')).join(' : ');
    const isBug = life.findings.cause?.kind === 'internal';
    this.log.write(
      isBug ? 'error' : status === 0 ? 'info' : 'warn',
      `${programs} ended with status ${status}\n${report}`,
    );
    this.review();
  }

  private review(): void {
    this.cancelIdleTimer?.();
    if (this.head.hnp.jobs.size > 0) return;
    if (this.stopping) this.becameIdle();
    else if (this.options.idleSeconds > 0)
      this.cancelIdleTimer = nodeClock.after(this.options.idleSeconds * 1000, () => this.stop());
  }
}
