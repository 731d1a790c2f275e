// The process behind a DVM: an HNP that stays, and takes jobs on its control socket.

import { readable } from '../../core/byte-text.ts';
import type { Failure } from '../../core/failure.ts';
import { readFront } from '../../core/front.ts';
import type { Vpid } from '../../core/ids.ts';
import type { Cancel } from '../../core/io.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { plural } from '../../core/phrases.ts';
import { waitAtMost } from '../../core/timers.ts';
import { isUserError, UserError } from '../../core/user-error.ts';
import { describeCause, formatReport } from '../../hnp/report.ts';
import type { JobRequest } from '../../hnp/request.ts';
import type { JobUpdate, Outcome } from '../../hnp/client-protocol.ts';
import type { DvmEvents } from '../../hnp/hnp.ts';
import type { Job } from '../../hnp/job.ts';
import { describeAwaited } from '../../hnp/status-report.ts';
import { readBuild } from '../../plm/build.ts';
import { hostsOf, type PlacementRequest } from '../../rmaps/index.ts';
import { askForReport, otherBuild } from '../control/client.ts';
import { findControlSockets } from '../control/find-sockets.ts';
import type { DvmOrder, EndedJob, FromHead, Peer, ToHead } from '../control/protocol.ts';
import { ControlServer, type DvmService } from '../control/server.ts';
import { createOutputFiles, runDetached } from './detached.ts';
import { DvmHosts } from './hosts.ts';
import { DvmJobs, type JobDetails } from './jobs.ts';
import type { DvmLog } from './log.ts';
import { HeadNode } from '../head-node.ts';
import type { Caller } from '../options/parse.ts';

/** How long `stop` waits for a job: a grace period for its reader, and one for the ranks that the reader held back. */
const stopTimeoutMs = (graceSeconds: number): number => (2 * graceSeconds + 15) * 1000;

const LOG_FLUSH_MS = 2000;

const DONE: Outcome = { status: 0, report: '' };
const AS_SIGTERM = { type: 'interrupt', cause: { kind: 'interrupted', signal: 'SIGTERM' } } as const;

function refusal(error: unknown, command: string): Outcome {
  if (!isUserError(error)) throw error;
  return { status: 1, report: formatReport(error.message.split('\n'), command) };
}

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
  readonly build: string;
  readonly logPath?: string;
  /** What there was to remark on while the daemons were launched. */
  readonly notices: string[] = [];
  private readonly head: HeadNode;
  private readonly control: ControlServer;
  private readonly hosts: DvmHosts;
  private readonly jobs: DvmJobs;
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
      hostReturned: (host) => this.log.write('info', `${host} is back`),
      hostsAdded: (entries) => this.hosts.added(entries),
    };
    this.head = new HeadNode({
      payloadDir,
      caller,
      hosts: hostsOf(placement),
      params,
      levels: {},
      persistent,
    });
    this.hosts = new DvmHosts(this.head.hnp, placement);
    this.jobs = new DvmJobs(name, (id, job, outcome) => this.jobEnded(id, job, outcome));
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
    const answers = await Promise.all(rivals.map(({ path }) => askForReport(path, { detail: 'state' })));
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
      if (build !== this.build) throw otherBuild(this.name);
      const job = this.head.hnp.submit(this.admit(request), levels, (event) => peer.send(event));
      this.jobs.add(job, { id: this.jobs.nextId(), pid: request.callerPid }, job.outcome);
      return job;
    } catch (error) {
      peer.send({ type: 'finished', ...refusal(error, 'mpirun') });
      return undefined;
    }
  }

  async obey(order: DvmOrder, peer: Peer<FromHead>): Promise<Outcome> {
    const say = (text: string): Outcome => {
      peer.send({ type: 'print', stream: 'stdout', text: `${text}\n` });
      return DONE;
    };
    const sayAndLog = (text: string): Outcome => {
      this.log.write('info', text);
      return say(text);
    };
    try {
      if (!this.head.hnp.daemons.isReady) throw new UserError(`the DVM "${this.name}" is still starting`);
      switch (order.type) {
        case 'submit detached':
          return say(`${await this.submitDetached(order)}`);
        case 'add hosts':
          this.refuseIfStopping();
          return sayAndLog(await this.hosts.add(order.hosts));
        case 'remove hosts':
          return sayAndLog(this.hosts.remove(order.hosts));
        case 'cancel':
          for (const { job } of order.ids.map((id) => this.jobs.find(id))) job?.command(AS_SIGTERM);
          return DONE;
        case 'wait':
          return await this.wait(order.ids);
      }
    } catch (error) {
      return refusal(error, order.type === 'submit detached' ? 'mpirun' : 'orte-dvm');
    }
  }

  detailsOf(job: Job): JobDetails {
    return this.jobs.detailsOf(job);
  }

  recentJobs(): EndedJob[] {
    return this.jobs.recentJobs();
  }

  slotsByHost(): Map<Vpid, number> {
    return this.hosts.slotsByHost();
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

  private refuseIfStopping(): void {
    if (this.stopping) throw new UserError(`the DVM "${this.name}" is stopping`);
  }

  /** The request as it applies here. The DVM is no longer idle. */
  private admit(request: JobRequest): JobRequest {
    this.refuseIfStopping();
    const placement = this.hosts.narrow(request.placement);
    this.cancelIdleTimer?.();
    return { ...request, placement };
  }

  /** Returns the job's id. */
  private async submitDetached({
    terms,
    directory,
  }: Extract<DvmOrder, { type: 'submit detached' }>): Promise<number> {
    const { request, tracing } = terms;
    // A job that names a host that we lack is refused before it leaves any file.
    this.hosts.narrow(request.placement);
    const [id, paths] = await createOutputFiles(directory, request.setup.umask, () => this.jobs.nextId());
    const admitted = this.admit(request);
    const submit = (client: (event: JobUpdate) => void): Job =>
      this.head.hnp.submit(admitted, tracing.levels, client);
    const [job, outcome] = runDetached(terms, paths, submit);
    this.jobs.add(job, { id, output: readable(paths.stdout) }, outcome);
    return id;
  }

  /** The status is that of the first that failed. */
  private async wait(ids: readonly number[]): Promise<Outcome> {
    const outcomes = await Promise.all(
      ids.map((id) => this.jobs.find(id)).map(async ({ outcome }) => outcome),
    );
    const reports = outcomes.map(({ report }, index) => report.replace(/^mpirun:/, `job ${ids[index]}:`));
    return { status: outcomes.find(({ status }) => status !== 0)?.status ?? 0, report: reports.join('') };
  }

  /** Arguments may hold secrets, so only the programs are named. */
  private jobEnded(id: number, { request, life }: Job, { status, report }: Outcome): void {
    const programs = request.commands.map(({ argv }) => readable(argv[0] ?? '')).join(' : ');
    const isBug = life.findings.cause?.kind === 'internal';
    this.log.write(
      isBug ? 'error' : status === 0 ? 'info' : 'warn',
      `job ${id}: ${programs} ended with status ${status}\n${report}`,
    );
    this.review();
  }

  private review(): void {
    this.cancelIdleTimer?.();
    if (!this.jobs.isEmpty) return;
    if (this.stopping) this.becameIdle();
    else if (this.options.idleSeconds > 0)
      this.cancelIdleTimer = nodeClock.after(this.options.idleSeconds * 1000, () => this.stop());
  }
}
