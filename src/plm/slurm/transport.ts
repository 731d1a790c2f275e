// Reaches the hosts of a Slurm job through srun: all in one step or, where that fails, each in its own.

import { defined } from '../../core/assert.ts';
import { openChild, requirePlainNames } from '../child.ts';
import { LaunchFailure } from '../failure.ts';
import { GREETING, type Transport } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import type { LaunchQueue } from '../launch-queue.ts';
import { SharedStep } from './shared-step.ts';
import { findSrun, SIGNALS } from './srun.ts';

/** Its stdin and stdout are the link. An unbuffered step's stdout is a terminal; cat makes it a pipe. */
const OWN_STEP = [
  '--unbuffered',
  ...['/bin/sh', '-c', `trap : ${SIGNALS}; /bin/sh | { trap '' ${SIGNALS}; exec cat; }`],
];

export async function createSlurmTransport(
  settings: LauncherSettings,
  queue: LaunchQueue,
): Promise<Transport> {
  const { params, env, trace } = settings;
  const srun = await findSrun(settings);
  let sharing = params.plm_slurm_shared_step && !srun.needsStepForEachNode;
  let step: SharedStep | undefined;

  function stopSharing(reason: string): LaunchFailure {
    sharing = false;
    queue.limitTo(params.plm_rsh_num_concurrent);
    return new LaunchFailure('wrong-guess', reason);
  }

  // Launches that waited their turn would each miss the step.
  if (sharing) queue.limitTo(Infinity);
  return {
    async open(host, hostTry) {
      if (host.name === env.SLURMD_NODENAME) return 'this-host';
      requirePlainNames(host, 'srun');
      if (sharing && !step?.hasRoomFor(host.name)) step = new SharedStep(srun, trace, stopSharing);
      const remote = await (sharing
        ? defined(step).join(host.name, hostTry)
        : openChild(srun.command([host.name], OWN_STEP), trace, hostTry));
      remote.stdin.write(`${GREETING}\n`);
      return remote;
    },
  };
}
