// What a running mpirun or DVM answers on its control socket.

import type { Socket } from 'node:net';
import { readable } from '../../core/byte-text.ts';
import { readFront } from '../../core/front.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { Scope } from '../../core/scope.ts';
import type { Run } from '../../hnp/run.ts';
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

/** How long a job's last output and verdict may wait for its mpirun to read them. */
const LAST_WORDS_MS = 2000;

/** What a DVM does besides describing itself. */
export interface DvmService {
  readonly name: string;
  submit(message: Extract<ToHead, { type: 'submit' }>, peer: Peer<FromHead>): Run | undefined;
  stop(): void;
}

function describeRun(run: Run, stacks: boolean, launched: boolean): Promise<JobReport> {
  const command = run.request.commands.map(({ argv }) => readable(argv.join(' '))).join(' : ');
  const { attempt, waitingFor } = run;
  const state = attempt?.job.state;
  if (!state || state === 'done')
    return Promise.resolve({ command, state: launched ? 'queued' : 'launching', waitingFor });
  return new Promise((resolve) =>
    attempt.queries.ask(stacks, (status) => resolve({ command, state, ...status })),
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
    this.home = new SocketHome(head.around.site, name, (socket) => this.serve(socket));
  }

  async close(): Promise<void> {
    const sent = [...this.submitters].map((peer) => new Promise<void>((resolve) => peer.whenSent(resolve)));
    const outOfTime = new Promise<void>((resolve) => nodeClock.after(LAST_WORDS_MS, resolve));
    await Promise.race([Promise.all([this.home.close(), ...sent]), outOfTime]);
  }

  private serve(socket: Socket): void {
    let run: Run | undefined;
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
          run = this.dvm?.submit(message, peer);
          return;
        default:
          return run?.command(message);
      }
    };
    const peer = openPeer<ToHead, FromHead>(socket, {
      message: (message) => scope.run(() => obey(message)),
      closed: () => {
        this.submitters.delete(peer);
        run?.command({ type: 'detach' });
      },
    });
  }

  private async describe(stacks: boolean): Promise<HeadReport> {
    const { hnp } = this.head;
    const busy = new Map(hnp.machines().map((machine) => [machine.vpid, machine.busy]));
    const hosts = hnp.daemons.records
      .filter(({ state, addresses }) => state !== 'twin' && addresses.length > 0)
      .map(({ vpid, name, state, facts }) => ({ name, state, pid: facts?.pid, ranks: busy.get(vpid) ?? 0 }));
    const jobs = await Promise.all([...hnp.runs].map((run) => describeRun(run, stacks, hnp.daemons.isReady)));
    return { pid: readFront().pid, seconds: Math.round(process.uptime()), dvm: this.dvm?.name, hosts, jobs };
  }
}
