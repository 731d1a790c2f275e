// One srun for all the hosts that are launched together, with a remote shell for each of its tasks.

import type { Socket } from 'node:net';
import { defined } from '../../core/assert.ts';
import { obtain } from '../../core/keyed.ts';
import type { Trace } from '../../core/trace.ts';
import { messageOf } from '../../core/user-error.ts';
import { farHostOf } from '../../routed/tcp-state.ts';
import type { HostTry } from '../host-try.ts';
import { openChild } from '../child.ts';
import type { LaunchFailure } from '../failure.ts';
import { Deadline } from '../deadline.ts';
import { describeExit, MARKER, type RemoteShell } from '../remote-shell.ts';
import { Tail } from '../tail.ts';
import { CALLING_TASK, openSwitchboard, type Switchboard } from './call-back.ts';
import type { Srun } from './srun.ts';

/** Their names must fit in one argument. */
const MOST_NODES = 2000;
/** One task's end must not end the others: the HNP decides that. */
const OPTIONS = ['--ntasks-per-node=1', '--label', '--kill-on-bad-exit=0', '--no-kill', '--wait=0'];
const TASK_LINE = new RegExp(`^ *(\\d+): (?:${MARKER}(exit|cannot-call) )?(.*)`);
/** How long srun gets to say how a task ended, once its socket has closed. */
const LAST_WORDS_SECONDS = 1;

class Task {
  readonly stderr = new Tail();
  exited!: (ending: string) => void;
  readonly ending = new Promise<string>((resolve) => (this.exited = resolve));
}

export class SharedStep {
  private readonly awaited = new Map<string, (outcome: RemoteShell | string) => void>();
  private readonly tasks = new Map<number, Task>();
  private readonly sockets = new Set<Socket>();
  private started = false;
  private switchboard?: Switchboard;
  private srunShell?: RemoteShell;

  /** `unusable` makes the failure of a host that this step has not reached. */
  constructor(
    private readonly srun: Srun,
    private readonly trace: Trace,
    private readonly unusable: (reason: string) => LaunchFailure,
  ) {
    setImmediate(
      () =>
        void this.run().then(
          (ending) => this.giveUp(ending),
          (error) => this.giveUp(messageOf(error)),
        ),
    );
  }

  hasRoomFor(node: string): boolean {
    return !this.started && this.awaited.size < MOST_NODES && !this.awaited.has(node);
  }

  join(node: string, hostTry: HostTry): Promise<RemoteShell> {
    hostTry.enter('connecting with srun');
    hostTry.lastWords = () => this.srunShell?.stderr.quoted() ?? '';
    return new Promise((resolve, reject) => {
      const settle = (outcome: RemoteShell | string): void => {
        if (typeof outcome === 'string') return reject(this.unusable(outcome));
        resolve(
          hostTry.hold(
            () => outcome,
            () => outcome.release(),
          ),
        );
      };
      hostTry.hold(
        () => this.awaited.set(node, settle),
        () => this.awaited.delete(node) && this.tidy(),
      );
    });
  }

  /** Resolves with how srun ended. */
  private async run(): Promise<string> {
    this.started = true;
    const { createInterface } = await import('node:readline');
    this.switchboard = await openSwitchboard(this.awaited.size, (node, task, socket) => {
      if (this.awaited.has(node)) this.settle(node, this.shellOf(this.task(task), socket));
      else socket.destroy();
    });
    if (this.awaited.size === 0) return 'no host is left';
    const command = this.srun.command([...this.awaited.keys()], [...OPTIONS, ...CALLING_TASK]);
    const { stdin, stdout, stderr, ended } = (this.srunShell = await openChild(command, this.trace));
    createInterface(stdout).on('line', (line) => this.hear(line));
    stdin.write(this.switchboard.invitation);
    this.tidy();
    return (await ended) + stderr.quoted();
  }

  private task(label: number): Task {
    return obtain(this.tasks, label, () => new Task());
  }

  private hear(line: string): void {
    const [, label, word, text = ''] = TASK_LINE.exec(line) ?? [];
    const task = this.task(Number(label));
    if (word === 'exit') task.exited(describeExit('its task', Number(text)));
    else if (word === 'cannot-call') this.settle(text, `it could not call mpirun${task.stderr.quoted()}`);
    else task.stderr.add(Buffer.from(`${text}\n`));
  }

  private settle(node: string, outcome: RemoteShell | string): void {
    const settle = this.awaited.get(node);
    this.awaited.delete(node);
    settle?.(outcome);
    this.tidy();
  }

  private giveUp(reason: string): void {
    for (const node of this.awaited.keys()) this.settle(node, reason);
    this.tidy();
  }

  private tidy(): void {
    if (this.awaited.size > 0) return;
    this.switchboard?.close();
    if (this.sockets.size === 0) this.srunShell?.release();
  }

  private shellOf(task: Task, socket: Socket): RemoteShell {
    const { localPort = 0, remotePort = 0 } = socket;
    const srun = defined(this.srunShell);
    const release = (): void => {
      socket.destroy();
      this.sockets.delete(socket);
      this.tidy();
    };
    const ended = new Promise<string>((resolve) =>
      socket.on('close', () => {
        new Deadline(LAST_WORDS_SECONDS, () => resolve(`its task ended${srun.stderr.quoted()}`)).renew();
        // The last one waits for srun, so that the step is over when mpirun is.
        const isLast = this.awaited.size === 0 && [...this.sockets].every(({ closed }) => closed);
        void (isLast ? srun.ended.then(() => task.ending) : task.ending).then(resolve);
      }),
    );
    this.sockets.add(socket);
    return {
      stdin: socket,
      stdout: socket,
      stderr: task.stderr,
      ended,
      release,
      diagnose: this.unusable,
      farHost: () => farHostOf(localPort, remotePort),
    };
  }
}
