// Reaches the hosts of a Slurm job through srun. Their daemons call mpirun, all from one step where that is safe.
// A host that cannot call gets a step whose stdin and stdout are its link.

import { Switchboard } from '../call-back.ts';
import { requirePlainNames } from '../child.ts';
import { withFallback } from '../fallback.ts';
import type { LaunchQueue } from '../launch-queue.ts';
import { SIGNALS, type Transport } from '../remote-shell.ts';
import { streamingTasks } from '../schedulers/streaming-tasks.ts';
import type { LauncherSettings } from '../settings.ts';
import { findSrun, type Srun } from './srun.ts';
import { Step } from './step.ts';

/** Their names must fit in one argument. */
const MOST_NODES_IN_A_STEP = 2000;

/** An unbuffered step's stdout is a terminal; cat makes it a pipe. */
const STREAMING_TASK = [
  '--unbuffered',
  ...['/bin/sh', '-c', `trap : ${SIGNALS}; /bin/sh | { trap '' ${SIGNALS}; exec cat; }`],
];

function callingSteps(srun: Srun, settings: LauncherSettings, queue: LaunchQueue): Transport {
  const switchboard = new Switchboard();
  const mostNodes = srun.needsStepForEachNode ? 1 : MOST_NODES_IN_A_STEP;
  let step: Step | undefined;
  // Launches that waited their turn would each miss the step.
  if (!srun.needsStepForEachNode) queue.limitTo(Infinity);
  return {
    open(host, hostTry) {
      if (!step?.hasRoom(mostNodes)) step = new Step(srun, switchboard, settings);
      return step.join(host.name, hostTry);
    },
  };
}

export async function createSlurmTransport(
  settings: LauncherSettings,
  queue: LaunchQueue,
): Promise<Transport> {
  const { params, env } = settings;
  const srun = await findSrun(settings);
  const streaming = streamingTasks((host) => srun.command([host], STREAMING_TASK), settings);
  const takeTurns = (): void => queue.limitTo(params.plm_rsh_num_concurrent);
  const steps = params.plm_slurm_shared_step
    ? withFallback(callingSteps(srun, settings, queue), streaming, takeTurns)
    : streaming;
  return {
    async open(host, hostTry) {
      if (host.name === env.SLURMD_NODENAME) return 'this-host';
      requirePlainNames(host, 'srun');
      return steps.open(host, hostTry);
    },
  };
}
