// What a running mpirun or DVM answers on its control socket.

import type { Socket } from 'node:net';
import { defined } from '../../core/assert.ts';
import { readable } from '../../core/byte-text.ts';
import { readFront } from '../../core/front.ts';
import type { Vpid } from '../../core/ids.ts';
import { nodeClock } from '../../core/node-clock.ts';
import type { Detail } from '../../core/proc-status.ts';
import { Scope } from '../../core/scope.ts';
import { waitAtMost } from '../../core/timers.ts';
import type { Outcome } from '../../hnp/client-protocol.ts';
import type { Job } from '../../hnp/job.ts';
import type { HeadNode } from '../head-node.ts';
import {
  openPeer,
  type DvmOrder,
  type EndedJob,
  type FromHead,
  type HeadReport,
  type JobReport,
  type Peer,
  type Question,
  type ToHead,
} from './protocol.ts';
import { SocketHome } from './socket-home.ts';

/** How long a job's last output and report may wait for its mpirun to read them. */
const LAST_WORDS_MS = 2000;

/** What a DVM does besides describing itself. */
export interface DvmService {
  readonly name: string;
  readonly build: string;
  readonly logPath?: string;
  submit(message: Extract<ToHead, { type: 'submit' }>, peer: Peer<FromHead>): Job | undefined;
  obey(order: DvmOrder, peer: Peer<FromHead>): Promise<Outcome>;
  stop(): void;
  /** What only the DVM knows of a job. */
  detailsOf(job: Job): Pick<JobReport, 'id' | 'pid' | 'output'>;
  recentJobs(): EndedJob[];
  slotsByHost(): Map<Vpid, number>;
}

export const commandOf = ({ request }: Job): string =>
  request.commands.map(({ argv }) => readable(argv.join(' '))).join(' : ');

function describeJob(job: Job, detail: Detail, launched: boolean): Promise<JobReport> {
  const { state, inbox } = job.life;
  const hosts = [...(inbox?.attempt.procs.hosts ?? [])].map((vpid) => job.hnp.daemons.get(vpid).name);
  const basics = {
    command: commandOf(job),
    seconds: Math.round(job.ageMs / 1000),
    hosts,
    marker: inbox?.attempt.settings.marker,
  };
  if (!inbox || state === 'mapped' || state === 'done')
    return Promise.resolve({
      ...basics,
      state: launched ? 'queued' : 'launching',
      waitingFor: job.waitingFor,
    });
  return new Promise((resolve) =>
    inbox.queries.ask(detail, (status) => resolve({ ...basics, state, ...status })),
  );
}

export class ControlServer {
  readonly home: SocketHome;
  private readonly submitters = new Set<Peer<FromHead>>();

  constructor(
    private readonly head: HeadNode,
    private readonly dvm?: DvmService,
  ) {
    const name = dvm ? `dvm.${dvm.name}` : 'mpirun';
    this.home = new SocketHome(head.deps.host, name, (socket) => this.serve(socket));
  }

  async close(): Promise<void> {
    const sent = [...this.submitters].map((peer) => new Promise<void>((resolve) => peer.whenSent(resolve)));
    await waitAtMost(nodeClock, LAST_WORDS_MS, Promise.all([this.home.close(), ...sent]));
  }

  private serve(socket: Socket): void {
    let job: Job | undefined;
    // Whatever goes wrong for one caller ends only its connection.
    const scope = new Scope(nodeClock, () => peer.close());
    const obey = (message: ToHead): void => {
      switch (message.type) {
        case 'describe':
          return scope.when(this.describe(message), (report) => peer.send({ type: 'report', report }));
        case 'stop':
          return this.dvm?.stop();
        case 'greet':
          return peer.send({ type: 'greeting', build: defined(this.dvm).build });
        case 'order':
          this.submitters.add(peer);
          return scope.when(defined(this.dvm).obey(message.order, peer), (outcome) =>
            peer.send({ type: 'finished', ...outcome }),
          );
        case 'submit':
          this.submitters.add(peer);
          job = this.dvm?.submit(message, peer);
          return;
        default:
          return job?.command(message);
      }
    };
    const peer = openPeer<ToHead, FromHead>(socket, {
      message: (message) => scope.run(() => obey(message)),
      closed: () => {
        this.submitters.delete(peer);
        job?.command({ type: 'detach' });
      },
    });
  }

  private describeHosts(): HeadReport['hosts'] {
    const { hnp } = this.head;
    const loads = hnp.loads();
    const slots = this.dvm?.slotsByHost();
    const members = hnp.hostChanges.members().sort((a, b) => a.order - b.order);
    return members.map(({ vpid, name, state, facts }) => {
      const ranks = loads.get(vpid)?.ranks ?? 0;
      const reason = hnp.lostHosts.find(vpid)?.loss?.reason;
      const freeSlots = slots && Math.max(0, (slots.get(vpid) ?? 0) - ranks);
      return { name, state: reason ? 'lost' : state, pid: facts?.pid, ranks, freeSlots, reason };
    });
  }

  private async describe({ detail, pid, release }: Question): Promise<HeadReport> {
    const { dvm } = this;
    const { hnp } = this.head;
    const hosts = this.describeHosts();
    const isWhole = pid === undefined || pid === readFront().pid;
    const recent = isWhole ? dvm?.recentJobs() : undefined;
    const chosen = [...hnp.jobs].filter(({ request }) => isWhole || request.callerPid === pid);
    if (release) for (const job of chosen) job.command({ type: 'release' });
    const jobs = await Promise.all(
      chosen.map(async (job) => ({
        ...dvm?.detailsOf(job),
        ...(await describeJob(job, detail, hnp.daemons.isReady)),
      })),
    );
    const seconds = Math.round(process.uptime());
    return { pid: readFront().pid, seconds, dvm: dvm?.name, log: dvm?.logPath, hosts, jobs, recent };
  }
}
