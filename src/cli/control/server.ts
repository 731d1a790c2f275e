// What a running mpirun or DVM answers on its control socket.

import type { Socket } from 'node:net';
import { readable } from '../../core/byte-text.ts';
import { readFront } from '../../core/front.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { Scope } from '../../core/scope.ts';
import { waitAtMost } from '../../core/timers.ts';
import type { Job } from '../../hnp/job.ts';
import type { HeadNode } from '../head-node.ts';
import {
  openPeer,
  type FromHead,
  type HeadReport,
  type JobReport,
  type Peer,
  type ToHead,
} from './protocol.ts';
import { SocketHome } from './socket-home.ts';

/** How long a job's last output and report may wait for its mpirun to read them. */
const LAST_WORDS_MS = 2000;

/** What a DVM does besides describing itself. */
export interface DvmService {
  readonly name: string;
  readonly logPath?: string;
  submit(message: Extract<ToHead, { type: 'submit' }>, peer: Peer<FromHead>): Job | undefined;
  stop(): void;
}

function describeJob(job: Job, stacks: boolean, launched: boolean): Promise<JobReport> {
  const command = job.request.commands.map(({ argv }) => readable(argv.join(' '))).join(' : ');
  const { state, inbox } = job.life;
  if (!inbox || state === 'mapped' || state === 'done')
    return Promise.resolve({ command, state: launched ? 'queued' : 'launching', waitingFor: job.waitingFor });
  return new Promise((resolve) =>
    inbox.queries.ask(stacks, (status) => resolve({ command, state, ...status })),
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
          return scope.when(this.describe(message.stacks), (report) => peer.send({ type: 'report', report }));
        case 'stop':
          return this.dvm?.stop();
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

  private async describe(stacks: boolean): Promise<HeadReport> {
    const { hnp } = this.head;
    const loads = hnp.loads();
    const hosts = hnp.daemons.records
      .filter(({ state, addresses }) => state !== 'twin' && state !== 'replaced' && addresses.length > 0)
      .map(({ vpid, name, state, facts }) => ({
        name,
        state,
        pid: facts?.pid,
        ranks: loads.get(vpid)?.ranks ?? 0,
      }));
    const jobs = await Promise.all([...hnp.jobs].map((job) => describeJob(job, stacks, hnp.daemons.isReady)));
    const seconds = Math.round(process.uptime());
    return { pid: readFront().pid, seconds, dvm: this.dvm?.name, log: this.dvm?.logPath, hosts, jobs };
  }
}
