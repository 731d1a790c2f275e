// One job's shepherd process, together with what the daemon has to find out for it in /proc.

import { constants } from 'node:os';
import { defined } from '../core/assert.ts';
import { readable, type ByteText } from '../core/byte-text.ts';
import type { RelayedSignal, StartError, StopSignal } from '../core/failure.ts';
import type { ProcessIdentity } from '../core/host-facts.ts';
import type { LaunchError } from '../core/io.ts';
import type { Piece } from '../core/preload.ts';
import type { Detail, ProcUsage, Sample } from '../core/proc-status.ts';
import type { ProcessSetup, TerminalSize } from '../core/process-setup.ts';
import { span, subtract, toRanges } from '../core/ranges.ts';
import type { Scope } from '../core/scope.ts';
import { flagsOf } from '../core/shepherd-constants.ts';
import { systemReason } from '../core/system-error.ts';
import { readTcpTable } from '../core/tcp-table.ts';
import { messageOf } from '../core/user-error.ts';
import { JobFiles } from './job-files.ts';
import { JobWatch } from './job-watch.ts';
import { killMarked } from './leftovers.ts';
import { writePiece } from './preload/write.ts';
import { pidSpace, withDescendants } from './processes.ts';
import { ProcessTree } from './process-tree.ts';
import { mpiLibraryOf, Sampler } from './sampling.ts';
import { Segments } from './segments.ts';
import { ShepherdConnection } from './shepherd-connection.ts';
import * as protocol from './shepherd-protocol.ts';
import {
  kindOf,
  nodeRankOf,
  type Channel,
  type ChannelEvents,
  type FinishOrder,
  type ProcessEvents,
  type Shepherd,
  type NodeRank,
  type SpawnOrder,
  type Usage,
} from './host-services.ts';
import { DESCRIPTOR_ADVICE, describeErrno, describeStuckStart, explainStartError } from './start-errors.ts';

/** A start that has taken this long is named in reports. */
const SLOW_START_MS = 1000;
const ROOM_ADVICE = 'make room there; unless that is /dev/shm, --tmpdir DIR chooses another place';

export interface ShepherdPlace {
  /** The root shepherd's socket. */
  readonly address: string;
  readonly hostname: string;
  readonly daemon: ProcessIdentity;
  readonly marker: string;
}

export class ShepherdClient implements Shepherd {
  private readonly connection: ShepherdConnection;
  private readonly files: JobFiles;
  private readonly tree = new ProcessTree();
  private readonly starting = new Map<
    NodeRank,
    { readonly order: SpawnOrder; readonly since: number; error?: StartError }
  >();
  private readonly livePids = new Map<NodeRank, number>();
  private readonly allPids = new Set<number>();
  private readonly sampler = new Sampler(() => this.tree.families(this.livePids));
  private readonly used = new Map<NodeRank, ProcUsage>();
  /** From the first spawn on. */
  private running?: { readonly segments: Segments; readonly watch: JobWatch };
  private app?: SpawnOrder['sharedEnv'];
  private greet!: (shepherd: ProcessIdentity) => void;
  private readonly hello = new Promise<ProcessIdentity>((resolve) => (this.greet = resolve));
  private port = 0;
  /** Set while directories or files are being made, which would outlive a removal that came first. */
  private creation?: Promise<void>;
  private ending?: FinishOrder;
  private onSignalled?: () => void;
  private isRemoving = false;

  constructor(
    private readonly place: ShepherdPlace,
    private readonly scope: Scope,
    private readonly processes: ProcessEvents,
    private readonly channels: ChannelEvents,
  ) {
    this.connection = new ShepherdConnection(place.address, scope, {
      event: (event, id, payload) => this.handle(event, id, payload),
      closed: (error) => scope.when(this.cleanUpInItsPlace(error), () => this.done()),
    });
    this.files = new JobFiles(place.marker, (paths) => {
      for (const owned of paths) this.connection.send('own', 0, ...protocol.ownPayload(owned));
      // It must know of a directory before that exists.
      this.connection.flush();
    });
  }

  openSession(tmpdir: ByteText | undefined, setup: ProcessSetup): void {
    this.connection.send('setup', 0, ...protocol.setupPayload(setup));
    this.scope.when(Promise.all([this.hello, this.files.choose(tmpdir)]), ([shepherd]) => {
      const { port } = this;
      if (this.ending) return;
      if (port < 0)
        return this.processes.broken({ reason: `cannot listen on 127.0.0.1: ${describeErrno(-port)}` });
      this.create(() => this.createDirectories(shepherd));
    });
  }

  store(piece: Piece, done: (error?: LaunchError) => void): void {
    const { tmpDir, access } = this.files;
    const explain = (error: unknown): LaunchError => ({
      reason: `cannot store ${readable(`${tmpDir}/${piece.name}`)}: ${systemReason(error)}`,
      advice: ROOM_ADVICE,
    });
    this.create(async () => {
      if (!this.ending) done(await writePiece(tmpDir, piece, access).then(() => undefined, explain));
    });
  }

  spawn(nodeRank: NodeRank, order: SpawnOrder): void {
    const { executable, sharedEnv, ownEnv } = order;
    this.running ??= this.startWatching();
    if (this.app !== sharedEnv)
      this.connection.send('app', executable.argv.length, protocol.appPayload(executable, sharedEnv, ownEnv));
    this.app = sharedEnv;
    this.starting.set(nodeRank, { order, since: this.scope.now() });
    this.connection.send('spawn', nodeRank, ...protocol.spawnPayload(order));
  }

  stop(signal: StopSignal): void {
    // Both must be seen while the processes are as they were.
    this.running?.watch.checkClients();
    this.running?.segments.search();
    // A rank's filter would die of the group's signal, with the rank's last words unwritten.
    const filtered = [...this.livePids].filter(([, pid]) => this.tree.hasOutputFilter(pid));
    const groups = new Set(filtered.map(([, pid]) => pid));
    this.onSignalled = () => {
      if (groups.size > 0)
        this.tree.signalAllButFilters(signal, ({ pid, group }) => groups.has(group) && pid !== group);
    };
    this.sendSignal('SIGCONT', { announce: true }, 0, 0);
    this.signalAllExcept(signal, true, filtered);
    for (const [nodeRank] of filtered) this.sendSignal(signal, {}, nodeRank, nodeRank + 1);
    // A stopped process would not act on it.
    this.relay('SIGCONT');
  }

  /** All of a rank's children must stop and go on with it. They never asked for SIGUSR1, and would die of it. */
  relay(signal: RelayedSignal): void {
    if (signal === 'SIGSTOP' || signal === 'SIGCONT') return this.signalAllExcept(signal, true, []);
    const served = this.tree.signalBehindWrappers(signal, [...this.livePids.values()]);
    const wrappers = [...this.livePids].filter(([, pid]) => served.has(pid));
    this.signalAllExcept(signal, false, wrappers);
  }

  kill(first: NodeRank, end: NodeRank): void {
    this.sendSignal('SIGKILL', { group: true }, first, end);
  }

  write(channel: Channel, bytes: Uint8Array): void {
    this.connection.send('write', channel, bytes);
  }

  close(channel: Channel): void {
    this.connection.send('close', channel);
  }

  grant(bytes: number): void {
    this.connection.send('credit', bytes);
  }

  own(path: ByteText): void {
    this.files.add({ kind: 'path', path });
  }

  finish(order: FinishOrder): void {
    this.beginEnding(order, () => this.connection.send('finish', flagsOf('finish_flag', order)));
  }

  abandon(): void {
    this.beginEnding({ kill: true, failed: true }, () => this.connection.end());
  }

  giveUp(): void {
    this.running?.watch.stop();
    this.connection.destroy();
    // Without its link it removes what it can, unless removing is what it is stuck in. One that
    // waits for a process that cannot be killed yet is left to clean up after it.
    if (this.isRemoving && this.tree.members().length === 0) this.tree.killShepherd();
  }

  usage(): Usage[] {
    return this.tree.usage();
  }

  sample(detail: Detail, done: (samples: ReadonlyMap<NodeRank, Sample>) => void): void {
    // To look at a job must not end it.
    this.scope.when(
      this.sampler.sample(detail).catch(() => new Map()),
      done,
    );
  }

  libraryOf(nodeRank: NodeRank): string | undefined {
    return mpiLibraryOf(this.pidsOf(nodeRank));
  }

  pidsOf(nodeRank: NodeRank): number[] {
    const pid = this.livePids.get(nodeRank);
    return pid === undefined ? [] : withDescendants(pid);
  }

  usedBy(nodeRank: NodeRank): ProcUsage | undefined {
    return this.used.get(nodeRank);
  }

  resize(channel: Channel, { rows, columns }: TerminalSize): void {
    this.connection.send('resize', channel, protocol.words(rows, columns));
  }

  terminateOutside(groups: readonly number[]): void {
    const spared = new Set(groups);
    this.tree.signalAllButFilters('SIGTERM', ({ group }) => !spared.has(group));
  }

  outOfMemory(): boolean {
    return this.running?.watch.outOfMemory ?? false;
  }

  stuckOn(): string | undefined {
    if (this.isRemoving && this.tree.members().length === 0) return readable(this.files.tmpDir);
    const [oldest] = this.starting.values();
    const isSlow = oldest && this.scope.now() - oldest.since > SLOW_START_MS;
    return isSlow ? describeStuckStart(oldest.order) : this.files.access.stuckOn;
  }

  /** Runs `make` after whatever is being made already. */
  private create(make: () => Promise<void>): void {
    const creation = this.creation ? this.creation.then(make) : make();
    this.creation = creation;
    this.scope.when(creation, () => {
      if (this.creation === creation) this.creation = undefined;
    });
  }

  private async createDirectories(shepherd: ProcessIdentity): Promise<void> {
    const { files, port } = this;
    const { hostname, daemon } = this.place;
    try {
      await files.create({ ...pidSpace(), hostname, keepers: [daemon, shepherd] });
    } catch (error) {
      return this.processes.broken({ reason: messageOf(error), advice: ROOM_ADVICE });
    }
    if (this.ending) return;
    const heartbeatFile = files.createHeartbeatFile();
    this.processes.ready({ port, tmpDir: files.tmpDir, shmDir: files.shmDir, heartbeatFile });
  }

  private startWatching(): NonNullable<typeof this.running> {
    const segments = new Segments(
      { members: (all) => this.tree.members(all), hasHadRank: (pid) => this.allPids.has(pid) },
      (segment) => this.files.add(segment),
    );
    return {
      segments,
      watch: new JobWatch(this.scope, segments, (nodeRank) => this.processes.clientGone(nodeRank)),
    };
  }

  private beginEnding(order: FinishOrder, tellShepherd: () => void): void {
    this.ending = order;
    this.running?.watch.stop();
    if (order.failed) this.running?.segments.search();
    const tell = (): void => {
      this.isRemoving = true;
      tellShepherd();
    };
    if (this.creation) this.scope.when(this.creation, tell);
    else tell();
  }

  private sendSignal(
    signal: NodeJS.Signals,
    flags: { group?: boolean; announce?: boolean },
    first: NodeRank,
    end: NodeRank,
  ): void {
    const order = protocol.words(constants.signals[signal], flagsOf('signal_flag', flags), first, end);
    this.connection.send('signal', 0, order);
  }

  private signalAllExcept(signal: NodeJS.Signals, group: boolean, spared: [NodeRank, pid: number][]): void {
    const nodeRanks = subtract(
      span(0, protocol.NO_NODE_RANK),
      toRanges(spared.map(([nodeRank]) => nodeRank)),
    );
    for (const [first, last] of nodeRanks) this.sendSignal(signal, { group }, first, last + 1);
  }

  private handle(event: protocol.ShepherdEvent, id: number, payload: Uint8Array): void {
    if (event === 'data') {
      if (kindOf(id) === 'stdout' || kindOf(id) === 'stderr') this.running?.watch.sawOutput();
      return this.channels.data(id, payload);
    }
    const values = protocol.wordsOf(payload);
    const [first = 0, second = 0, third = 0] = values;
    switch (event) {
      case 'hello':
        this.port = second;
        return this.greet(this.tree.rootAt(first));
      case 'started':
        this.starting.delete(id);
        this.livePids.set(id, first);
        this.allPids.add(first);
        this.tree.addOwnPipes(values.subarray(1));
        this.processes.started(id, first);
        return this.reportFailedStarts();
      case 'failed':
        return this.failed(id, defined(protocol.SPAWN_STEPS[first]), second);
      case 'signalled':
        this.onSignalled?.();
        return this.processes.signalled([...values]);
      case 'exited':
        this.livePids.delete(id);
        this.running?.watch.forgetClient(id);
        return this.processes.exited(id, first, second, third !== 0);
      case 'used':
        return this.addUsage(id, first + second / 1e6, third * 1024);
      case 'empty':
        return this.processes.empty(id);
      case 'accepted':
        return this.isOurUser(first, second) ? this.channels.connected(id) : this.close(id);
      case 'sender':
        if (first === this.livePids.get(nodeRankOf(id)))
          return this.running?.watch.forgetClient(nodeRankOf(id));
        return this.running?.watch.watchClient(nodeRankOf(id), first);
      case 'wrote':
        return this.channels.wrote(id, first);
      case 'closed':
        return this.channels.closed(id);
      case 'removed':
        this.isRemoving = false;
        return this.processes.removed();
      case 'done':
        this.connection.destroy();
        return this.done();
    }
  }

  private addUsage(nodeRank: NodeRank, seconds: number, bytes: number): void {
    const { cpuSeconds = 0, maxRssBytes = 0 } = this.used.get(nodeRank) ?? {};
    this.used.set(nodeRank, { cpuSeconds: cpuSeconds + seconds, maxRssBytes: Math.max(maxRssBytes, bytes) });
  }

  private failed(nodeRank: NodeRank, step: protocol.SpawnStep, errno: number): void {
    const start = this.starting.get(nodeRank);
    if (start) {
      start.error = explainStartError(step, errno, start.order);
      return this.reportFailedStarts();
    }
    const reason = `cannot accept a rank's connection: ${describeErrno(errno)}`;
    this.processes.broken({ reason, advice: DESCRIPTOR_ADVICE });
  }

  /** In the ranks' order, so that the same command always blames the same rank. */
  private reportFailedStarts(): void {
    for (const [nodeRank, { error }] of this.starting) {
      if (!error) return;
      this.starting.delete(nodeRank);
      this.processes.notStarted(nodeRank, error);
    }
  }

  /** The shepherd asks the kernel directly; one built without socket diagnostics has only the table. */
  private isOurUser(uid: number, peerPort: number): boolean {
    const owners =
      uid >= 0
        ? [uid]
        : readTcpTable()
            .rowsOf(peerPort, this.port)
            .map((row) => row.uid);
    return owners.length > 0 && owners.every((owner) => owner === defined(process.geteuid)());
  }

  private async cleanUpInItsPlace(connectError?: Error): Promise<void> {
    this.ending = { kill: true, failed: true };
    this.isRemoving = false;
    this.running?.watch.stop();
    const reason = connectError
      ? `cannot reach the shepherd process that starts the ranks: ${systemReason(connectError)}`
      : 'the shepherd process that watches over the ranks was killed';
    this.processes.broken({ reason });
    await killMarked(new Set([this.place.marker]));
    await this.creation;
    await this.files.remove();
  }

  private done(): void {
    if (this.ending?.failed) this.running?.segments.removeThoseNamedAfterRanks();
    this.processes.done();
  }
}
