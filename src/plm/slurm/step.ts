// One srun for hosts that are launched together. Each of its tasks is a daemon that calls mpirun.

import type { Socket } from 'node:net';
import { obtain } from '../../core/keyed.ts';
import { messageOf } from '../../core/user-error.ts';
import { callingScript, explainEnding } from '../bootstrap/calling-script.ts';
import { channelOf, type Switchboard } from '../call-back.ts';
import { openChild } from '../child.ts';
import { LaunchFailure } from '../failure.ts';
import type { HostTry } from '../host-try.ts';
import { describeExit, MARKER, type Channel, type RemoteShell } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { Tail } from '../tail.ts';
import type { Srun } from './srun.ts';

/** One task's end must not end the others: the HNP decides that. */
const OPTIONS = ['--ntasks-per-node=1', '--label', '--kill-on-bad-exit=0', '--no-kill', '--wait=0'];
const TASK_LINE = new RegExp(`^ *(\\d+): (?:${MARKER}(node|exit) )?(.*)`);

/** It prints `node NAME`, then the daemon's stderr, then `exit STATUS`. */
function taskScript(settings: LauncherSettings, invitation: string): string {
  const call = callingScript(settings, invitation, '"$SLURMD_NODENAME" "$SLURM_LAUNCH_NODE_IPADDR"');
  return `echo "${MARKER}node $SLURMD_NODENAME"; { ${call}; } 2>&1; echo "${MARKER}exit $?"\n`;
}

class Task {
  readonly stderr = new Tail();
  exited!: (ending: string) => void;
  readonly ending = new Promise<string>((resolve) => (this.exited = resolve));
}

export class Step {
  /** By node, what fails its launch. */
  private readonly awaited = new Map<string, (reason: string) => void>();
  private readonly tasks = new Map<string, Task>();
  private readonly nodesByLabel = new Map<string, string>();
  private readonly sockets = new Set<Socket>();
  private started = false;
  private srunShell?: RemoteShell;

  constructor(
    private readonly srun: Srun,
    private readonly switchboard: Switchboard,
    private readonly settings: LauncherSettings,
  ) {
    const giveUp = (reason: string): void => {
      for (const fail of this.awaited.values()) fail(reason);
    };
    setImmediate(() => void this.run().then(giveUp, (error) => giveUp(messageOf(error))));
  }

  hasRoom(mostNodes: number): boolean {
    return !this.started && this.awaited.size < mostNodes;
  }

  join(node: string, hostTry: HostTry): Promise<Channel> {
    hostTry.enter('connecting with srun');
    hostTry.lastWords = () => (this.srunShell?.stderr.quoted() ?? '') + this.task(node).stderr.quoted();
    return new Promise((resolve, reject) => {
      let channel: Channel | undefined;
      const called = (socket: Socket): void => {
        this.awaited.delete(node);
        channel = this.channelOf(node, socket);
        resolve(channel);
      };
      const leave = (stopExpecting: () => void): void => {
        stopExpecting();
        this.awaited.delete(node);
        channel?.release();
        this.releaseIfUnused();
      };
      hostTry.hold(() => this.switchboard.expect(node, called), leave);
      this.awaited.set(node, (reason) => reject(new LaunchFailure('final', reason)));
    });
  }

  /** Resolves with how srun ended. */
  private async run(): Promise<string> {
    this.started = true;
    const nodes = [...this.awaited.keys()];
    if (nodes.length === 0) return 'no host is left';
    const srun = await openChild(this.srun.command(nodes, [...OPTIONS, '/bin/sh']), this.settings.trace);
    this.srunShell = srun;
    this.releaseIfUnused();
    // Loading these and opening the port take about as long as srun does to create its step.
    const { createInterface } = await import('node:readline');
    createInterface(srun.stdout).on('line', (line) => this.hear(line));
    if (this.awaited.size > 0) srun.stdin.end(taskScript(this.settings, await this.switchboard.invitation()));
    return (await srun.ended) + srun.stderr.quoted();
  }

  private task(node: string): Task {
    return obtain(this.tasks, node, () => new Task());
  }

  private hear(line: string): void {
    const [, label = '', word, text = ''] = TASK_LINE.exec(line) ?? [];
    if (word === 'node') return void this.nodesByLabel.set(label, text);
    const node = this.nodesByLabel.get(label) ?? '';
    const task = this.task(node);
    if (word !== 'exit') return task.stderr.add(Buffer.from(`${text}\n`));
    const ending = describeExit('its task', Number(text));
    task.exited(ending);
    this.awaited.get(node)?.(explainEnding(ending) + task.stderr.quoted());
  }

  private releaseIfUnused(): void {
    if (this.awaited.size === 0 && this.sockets.size === 0) this.srunShell?.release();
  }

  private channelOf(node: string, socket: Socket): Channel {
    const task = this.task(node);
    this.sockets.add(socket);
    return channelOf(socket, {
      stderr: task.stderr,
      ending: async () => {
        // The last one waits for srun, so that the step is over when mpirun is.
        const isLast = this.awaited.size === 0 && [...this.sockets].every(({ closed }) => closed);
        if (isLast) await this.srunShell?.ended;
        return task.ending;
      },
      release: () => {
        this.sockets.delete(socket);
        this.releaseIfUnused();
      },
    });
  }
}
