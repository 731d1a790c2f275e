// Reaches the hosts of a Slurm job through srun: all in one step or, where that fails, each in its own.

import { openChild, requirePlainNames } from '../child.ts';
import { LaunchFailure } from '../failure.ts';
import { GREETING, type Transport } from '../session.ts';
import type { LauncherSettings } from '../settings.ts';
import type { Slots } from '../slots.ts';
import { SharedStep } from './shared-step.ts';
import { findSrun, SIGNALS } from './srun.ts';

/** Its stdin and stdout are the link. An unbuffered step's stdout is a terminal; cat makes it a pipe. */
const OWN_STEP = [
  '--unbuffered',
  ...['/bin/sh', '-c', `trap : ${SIGNALS}; /bin/sh | { trap '' ${SIGNALS}; exec cat; }`],
];

export async function createSlurmTransport(settings: LauncherSettings, slots: Slots): Promise<Transport> {
  const { params, env, trace } = settings;
  const srun = await findSrun(settings);
  let sharing = params.plm_slurm_shared_step;
  let step: SharedStep | undefined;

  function stopSharing(reason: string): LaunchFailure {
    sharing = false;
    slots.limitTo(params.plm_rsh_num_concurrent);
    return new LaunchFailure('wrong-guess', reason);
  }

  // Launches that waited their turn would each miss the step.
  if (sharing) slots.limitTo(Infinity);
  return {
    async open(host, attempt) {
      if (host.name === env.SLURMD_NODENAME) return 'this-host';
      requirePlainNames(host, 'srun');
      if (sharing && !step?.hasRoomFor(host.name)) step = new SharedStep(srun, trace, stopSharing);
      const session = await (sharing
        ? step!.join(host.name, attempt)
        : openChild(srun([host.name], OWN_STEP), trace, attempt));
      session.stdin.write(`${GREETING}\n`);
      return session;
    },
  };
}
