// Talks to one job's shepherd process.

import { connect, type Socket } from 'node:net';
import { constants } from 'node:os';
import { toByteText } from '../core/byte-text.ts';
import { nodeClock } from '../core/node-clock.ts';
import type { Straggler } from '../core/proc-status.ts';
import { findTcpRows } from '../core/tcp-table.ts';
import { coalesce, every } from '../core/timers.ts';
import { messageOf } from '../core/user-error.ts';
import { JobFiles } from './job-files.ts';
import { killMarked } from './leftovers.ts';
import { descendantsOf, oomKillCount, readProcFile, signalProcess } from './processes.ts';
import * as protocol from './shepherd-protocol.ts';
import type { Channel, ChannelEvents, ProcessEvents, Shepherd, Slot, SpawnOrder } from './site.ts';
import { DESCRIPTOR_ADVICE, describeErrno, explainStartError } from './start-errors.ts';

/** An OOM kill older than two of these is not the reason for a death now. */
const OOM_SAMPLE_MS = 10_000;

export interface ShepherdPlace {
  /** The root shepherd's socket. */
  readonly address: Promise<string>;
  readonly hostname: string;
  readonly tmpRoot: string;
  readonly marker: string;
}

export class ShepherdClient implements Shepherd {
  private socket?: Socket;
  private readonly outbox: Uint8Array[] = [];
  private readonly flushSoon = coalesce(nodeClock, () => this.flush());
  private readonly starting = new Map<Slot, SpawnOrder>();
  /** Of the ranks that have not exited 0. */
  private readonly pids = new Map<Slot, number>();
  private app?: SpawnOrder['sharedEnv'];
  private pid = 0;
  private port = 0;
  private state: 'open' | 'finishing' | 'finished' = 'open';
  private readonly files: JobFiles;
  private oomSamples = [oomKillCount()];

  constructor(
    private readonly place: ShepherdPlace,
    private readonly processes: ProcessEvents,
    private readonly channels: ChannelEvents,
  ) {
    this.files = new JobFiles(place.tmpRoot, place.marker, place.hostname);
    for (const path of this.files.paths) this.entrust(path);
    place.address.then(
      (address) => this.connect(address),
      (error) => void this.lost(`cannot start the shepherd process: ${messageOf(error)}`),
    );
  }

  spawn(slot: Slot, order: SpawnOrder): void {
    const { executable, sharedEnv, ownEnv } = order;
    if (this.app !== sharedEnv)
      this.send('app', executable.argv.length, protocol.appPayload(executable, sharedEnv, ownEnv));
    this.app = sharedEnv;
    this.starting.set(slot, order);
    this.send('spawn', slot, ...protocol.spawnPayload(order));
  }

  signal(signal: NodeJS.Signals, wholeGroup: boolean, slots: [Slot, Slot] = [0, protocol.NO_SLOT]): void {
    this.send('signal', 0, protocol.words(constants.signals[signal], Number(wholeGroup), ...slots));
  }

  write(channel: Channel, bytes: Uint8Array): void {
    this.send('write', channel, bytes);
  }

  close(channel: Channel): void {
    this.send('close', channel);
  }

  grant(bytes: number): void {
    this.send('credit', bytes);
  }

  own(path: string): void {
    if (this.files.add(path)) this.entrust(path);
  }

  finish(kill: boolean): void {
    if (this.state === 'open') this.state = 'finishing';
    this.send('finish', Number(kill));
  }

  stragglers(): Straggler[] {
    return this.pid ? descendantsOf([this.pid]).map(({ pid, name }) => ({ pid, name })) : [];
  }

  terminateOutside(groups: readonly number[]): void {
    const spared = new Set(groups);
    for (const entry of descendantsOf([this.pid])) {
      if (!spared.has(entry.group))
        for (const signal of ['SIGTERM', 'SIGCONT'] as const) signalProcess(entry, signal);
    }
  }

  outOfMemory(): boolean {
    return oomKillCount() > this.oomSamples[0]!;
  }

  abandon(): void {
    this.socket?.end();
  }

  private entrust(path: string): void {
    this.send('own', 0, protocol.strings([toByteText(path)]));
  }

  private send(command: protocol.ShepherdCommand, id: number, ...payload: Uint8Array[]): void {
    this.outbox.push(...protocol.frame(command, id, payload));
    this.flushSoon();
  }

  private flush(): void {
    if (this.outbox.length > 0 && this.socket?.writable)
      this.socket.write(Buffer.concat(this.outbox.splice(0)));
  }

  private connect(address: string): void {
    const stopSampling = every(
      nodeClock,
      OOM_SAMPLE_MS,
      () => (this.oomSamples = [this.oomSamples.at(-1)!, oomKillCount()]),
    );
    const onread = protocol.createEventReader((event, id, payload) => this.handle(event, id, payload));
    this.socket = connect({ path: `\0${address}`, onread });
    this.socket
      .on('error', () => {})
      .on('close', () => {
        stopSampling();
        if (this.state !== 'finished')
          void this.lost('the shepherd process that watches over the ranks was killed');
      });
    this.flush();
  }

  private handle(event: protocol.ShepherdEvent, id: number, payload: Uint8Array): void {
    if (event === 'data') return this.channels.data(id, payload);
    const [first = 0, second = 0] = protocol.wordsOf(payload);
    switch (event) {
      case 'hello':
        return this.openSession(first, second);
      case 'started':
        this.starting.delete(id);
        this.pids.set(id, first);
        return this.processes.started(id, first);
      case 'failed':
        if (id === protocol.NO_SLOT)
          return this.processes.broken({
            reason: `cannot accept a rank's connection: ${describeErrno(second)}`,
            advice: DESCRIPTOR_ADVICE,
          });
        return this.processes.notStarted(
          id,
          explainStartError(protocol.SPAWN_STEPS[first]!, second, this.starting.get(id)!),
        );
      case 'exited':
        if (first === 0 && second === 0) this.pids.delete(id);
        return this.processes.exited(id, first, second);
      case 'empty':
        return this.processes.empty(id);
      case 'accepted':
        return this.isOurUser(first, second) ? this.channels.connected(id) : this.close(id);
      case 'wrote':
        return this.channels.wrote(id, first);
      case 'closed':
        return this.channels.closed(id);
      case 'done':
        this.state = 'finished';
        this.socket?.destroy();
        return this.done();
    }
  }

  private openSession(pid: number, port: number): void {
    [this.pid, this.port] = [pid, port];
    // The shepherd may have done its removing already.
    if (this.state !== 'open') return;
    if (port < 0)
      return this.processes.broken({ reason: `cannot listen on 127.0.0.1: ${describeErrno(-port)}` });
    try {
      this.files.create(pid);
    } catch (error) {
      return this.processes.broken({
        reason: messageOf(error),
        advice: 'make room there, or choose another place with -x TMPDIR=...',
      });
    }
    this.processes.ready({ port, tmpDir: this.files.tmpDir, shmDir: this.files.shmDir });
  }

  /** The shepherd asks the kernel directly; one built without socket diagnostics has only the table. */
  private isOurUser(uid: number, peerPort: number): boolean {
    const owners =
      uid >= 0 ? [uid] : findTcpRows(readProcFile('net/tcp'), peerPort, this.port).map((row) => row.uid);
    return owners.length > 0 && owners.every((owner) => owner === process.geteuid!());
  }

  private async lost(reason: string): Promise<void> {
    this.processes.broken({ reason });
    await killMarked(new Set([this.place.marker]));
    this.files.remove();
    this.done();
  }

  private done(): void {
    this.files.removeSegmentsOf(new Set(this.pids.values()));
    this.processes.done();
  }
}
