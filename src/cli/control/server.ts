// The control socket of a running mpirun or DVM. A shepherd keeps its directory, so that even SIGKILL
// leaves no file.

import { createServer, type Socket } from 'node:net';
import { readable } from '../../core/byte-text.ts';
import type { LaunchError } from '../../core/io.ts';
import type { Run } from '../../hnp/run.ts';
import type { Shepherd } from '../../odls/site.ts';
import type { HeadNode } from '../head-node.ts';
import {
  CONTROL_ROOT,
  dvmSocket,
  MPIRUN_SOCKET,
  openPeer,
  type FromHead,
  type HeadReport,
  type JobReport,
  type Peer,
  type ToHead,
} from './protocol.ts';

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
  /** Gives the socket's path, or why there is none. */
  readonly listening: Promise<string | LaunchError>;
  private readonly closed: Promise<void>;
  private shepherd!: Shepherd;

  constructor(
    private readonly head: HeadNode,
    private readonly dvm?: DvmService,
  ) {
    let done: () => void;
    this.closed = new Promise((resolve) => (done = resolve));
    this.listening = new Promise((resolve) => {
      const ready = ({ tmpDir }: { tmpDir: string }): void => {
        const path = `${tmpDir}/${dvm ? dvmSocket(dvm.name) : MPIRUN_SOCKET}`;
        const server = createServer((socket) => this.serve(socket));
        server
          .on('error', ({ message }) => resolve({ reason: message }))
          .listen({ path, exclusive: true }, () => resolve(path));
      };
      // It starts no process, so it has nothing else to tell.
      const never = (): void => {};
      const processes = {
        ready,
        broken: resolve,
        done: () => done(),
        started: never,
        notStarted: never,
        exited: never,
        empty: never,
      };
      const channels = {
        connected: (channel: number) => this.shepherd.close(channel),
        data: never,
        wrote: never,
        closed: never,
      };
      this.shepherd = head.around.site.openShepherd(
        head.around.randomHex(8),
        CONTROL_ROOT,
        processes,
        channels,
      );
    });
  }

  close(): Promise<void> {
    this.shepherd.finish(true);
    return this.closed;
  }

  private serve(socket: Socket): void {
    let run: Run | undefined;
    const peer = openPeer<ToHead, FromHead>(socket, {
      closed: () => run?.command({ type: 'detach' }),
      message: (message) => {
        if (message.type === 'describe')
          void this.describe(message.stacks).then((report) => peer.send({ type: 'report', report }));
        else if (message.type === 'stop') this.dvm?.stop();
        else if (message.type === 'submit') run = this.dvm?.submit(message, peer);
        else run?.command(message);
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
    return { pid: process.pid, seconds: Math.round(process.uptime()), dvm: this.dvm?.name, hosts, jobs };
  }
}
