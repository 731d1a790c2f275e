// Routes the bytes of a job's local processes: output to the relay, PMI to the server, and stdin to them.

import { defined } from '../core/assert.ts';
import type { ProcId } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { ClientHandler, PmiServer } from '../core/pmi-runtime.ts';
import type { TerminalSize } from '../core/process-setup.ts';
import { worldOf } from '../core/world.ts';
import { splitMessages, topicOf, type Printer } from '../iof/library-messages.ts';
import type { OutputRelay } from '../iof/output-relay.ts';
import { StdinFeed } from '../iof/stdin-feed.ts';
import { WholeLines } from '../iof/whole-lines.ts';
import type { LocalProcs } from '../odls/local-procs.ts';
import {
  channelOf,
  kindOf,
  nodeRankOf,
  type Channel,
  type ChannelEvents,
  type Shepherd,
} from '../odls/host-services.ts';
import type { OutputChunk } from '../wire/messages.ts';
import type { JobDependencies } from './job-dependencies.ts';

/** Ctrl-D. A terminal stays open for as long as its output is read. */
const END_OF_INPUT = Uint8Array.of(4);

export interface ChannelEnds {
  readonly shepherd: Shepherd;
  readonly procs: LocalProcs;
  readonly server?: PmiServer;
}

export class RankChannels implements ChannelEvents {
  readonly stdin: StdinFeed;
  readonly lines: WholeLines;
  private readonly clients = new Map<Channel, ClientHandler>();

  constructor(
    private readonly deps: JobDependencies,
    private readonly settings: JobSettings,
    private readonly relay: OutputRelay,
    private readonly ends: ChannelEnds,
  ) {
    const { clock, job, router } = deps;
    this.lines = new WholeLines(
      clock,
      (chunk) => this.writeLines(chunk),
      () => relay.congested,
    );
    this.stdin = new StdinFeed(
      clock,
      (proc, bytes) => this.writeStdin(proc, bytes),
      (total) => router.report({ type: 'stdin_taken', job, vpid: router.vpid, total }),
    );
  }

  connected(channel: Channel): void {
    this.acceptClient(channel);
  }

  data(channel: Channel, bytes: Uint8Array): void {
    const kind = kindOf(channel);
    if (kind === 'stdout' || kind === 'stderr') {
      const proc = this.procOf(channel);
      this.deps.trace.iof?.(10, `${bytes.length} bytes of ${kind} from process ${proc}`);
      this.relay.charge(this.ends.shepherd, bytes.length);
      this.ends.procs.get(proc).heardAt = this.deps.clock.now();
      if (proc === this.interactiveProc) return this.relay.write([proc, kind, bytes]);
      this.lines.write(proc, kind, bytes);
      // The lines of a job's only process cannot mix with any, and its prompts should not wait.
      if (this.deps.worlds.length === 1 && defined(this.deps.worlds[0]).size === 1)
        this.lines.release(proc, kind);
      return;
    }
    if (kind === 'pmi' && !this.clients.has(channel)) this.acceptClient(channel, this.procOf(channel));
    this.clients.get(channel)?.data(bytes);
  }

  wrote(channel: Channel, count: number): void {
    this.stdin.took(this.procOf(channel), count);
  }

  closed(channel: Channel): void {
    const kind = kindOf(channel);
    if (kind !== 'connection') this.deps.trace.iof?.(5, `${kind} of process ${this.procOf(channel)} closed`);
    if (kind === 'stdin') this.stdin.closed(this.procOf(channel));
    else if (kind === 'stdout' || kind === 'stderr') this.lines.release(this.procOf(channel), kind);
    this.clients.get(channel)?.closed();
    this.clients.delete(channel);
  }

  /** A message that a rank's library has asked us to print. It counts as the rank's stderr. */
  printFor(proc: ProcId, message: string, printed: () => void): void {
    const text = message.endsWith('\n') ? message : `${message}\n`;
    this.lines.release(proc, 'stderr');
    this.relay.write([proc, 'stderr', Buffer.from(text), topicOf(text, this.printerOf(proc))]);
    this.relay.whenRoom(printed);
  }

  resize(size: TerminalSize): void {
    const nodeRank = this.ends.procs.byNodeRank.findIndex(({ proc }) => proc === this.interactiveProc);
    if (nodeRank >= 0) this.ends.shepherd.resize(channelOf(nodeRank, 'stdout'), size);
  }

  private get interactiveProc(): JobSettings['stdin'] | undefined {
    return this.settings.isInteractive ? this.settings.stdin : undefined;
  }

  private writeLines(chunk: OutputChunk): void {
    const [proc, stream, bytes] = chunk;
    if (stream === 'stdout' || !this.ends.procs.get(proc).usesPmix) return this.relay.write(chunk);
    for (const piece of splitMessages(bytes, this.printerOf(proc)))
      this.relay.write([proc, stream, ...piece]);
  }

  private printerOf(proc: ProcId): Printer {
    const { worlds, host } = this.deps;
    return { rank: proc - worldOf(worlds, proc).firstProc, hostname: host.facts.hostname };
  }

  private procOf(channel: Channel): ProcId {
    return defined(this.ends.procs.byNodeRank[nodeRankOf(channel)]).proc;
  }

  private acceptClient(channel: Channel, proc?: ProcId): void {
    const { shepherd, server } = this.ends;
    if (!server) return shepherd.close(channel);
    const socket = {
      write: (bytes: Uint8Array) => shepherd.write(channel, bytes),
      close: () => shepherd.close(channel),
    };
    this.clients.set(channel, server.connect(socket, proc));
  }

  private writeStdin(proc: ProcId, bytes: Uint8Array | null): void {
    const channel = channelOf(this.ends.procs.nodeRankOf(proc), 'stdin');
    if (bytes) this.ends.shepherd.write(channel, bytes);
    else if (proc === this.interactiveProc) this.ends.shepherd.write(channel, END_OF_INPUT);
    else this.ends.shepherd.close(channel);
  }
}
