// Reaches the hosts of a PBS, LSF, Grid Engine or Flux job through the scheduler, with one task for each daemon.

import { underCallersLimits } from '../../core/front.ts';
import { environmentFor, findProgram, requirePlainNames, type ChildCommand } from '../child.ts';
import { isInJobOf, SSH_ADVICE } from '../choice.ts';
import { LaunchFailure } from '../failure.ts';
import { withFallback } from '../fallback.ts';
import { UNWIND_SECONDS, type Transport } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { isOwnName } from '../ssh/tcp.ts';
import { callingTasks } from './calling-tasks.ts';
import { TASK_LAUNCHERS } from './launchers.ts';
import { streamingTasks } from './streaming-tasks.ts';

/** Undefined if the scheduler's launcher is not there, as under Torque or in a container. */
export async function createSchedulerTransport(
  scheduler: keyof typeof TASK_LAUNCHERS,
  settings: LauncherSettings,
): Promise<Transport | undefined> {
  const launcher = TASK_LAUNCHERS[scheduler];
  const { title, program: name } = launcher;
  const diagnose = (reason: string): LaunchFailure => new LaunchFailure('final', reason, SSH_ADVICE);
  if (!isInJobOf(scheduler, settings.env))
    throw diagnose(`plm is ${scheduler}, but this is not a parallel job of ${title}`);
  const folder = await launcher.findFolder(settings);
  const path = await findProgram(name, settings, folder ? [folder] : []);
  if (!path && settings.params.plm !== 'auto')
    throw diagnose(`plm is ${scheduler}, but ${name} is not on PATH`);
  if (!path) return undefined;

  const env = environmentFor(path, settings.env);
  const commandFor = await launcher.prepare(path, env);
  const shellOn = (host: string): ChildCommand => {
    const command = commandFor(host);
    // A scheduler may pass the launcher's limits on to the task.
    const argv = underCallersLimits(settings.payloadDir, command.argv);
    return { ...command, name, argv, env, diagnose, unwindSeconds: UNWIND_SECONDS, farHost: 'unseen' };
  };
  const calling = callingTasks(shellOn, settings);
  const tasks = launcher.hasStreams ? withFallback(calling, streamingTasks(shellOn, settings)) : calling;
  return {
    async open(host, hostTry) {
      requirePlainNames(host, name);
      hostTry.enter(`looking up ${host.name}`);
      // A task on our own host would need a slot, and the job's script has taken that.
      return (await isOwnName(host.name)) ? 'this-host' : tasks.open(host, hostTry);
    },
  };
}
