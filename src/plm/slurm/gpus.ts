// Gives a step of daemons all the GPUs that the job has on its nodes. A step inherits the job's request for GPUs,
// and ours has one task on each node: under --gpus-per-task it would get one task's, and under --gpus it is refused.

import { dirname } from 'node:path';
import { expandHosts } from '../../core/hostlist.ts';
import { messageOf } from '../../core/user-error.ts';
import { askProgram } from '../child.ts';
import { LaunchFailure } from '../failure.ts';
import type { Variables } from '../settings.ts';

/** The requests that are not for each node. Those that are, such as --gres, suit our step as they are. */
const REQUESTS = ['SLURM_GPUS', 'SLURM_GPUS_PER_TASK', 'SLURM_GPUS_PER_SOCKET', 'SLURM_NTASKS_PER_GPU'];
/** From 23.11 on, a step that says it is an external launcher's has all that the job has. */
const EXTERNAL_LAUNCHER_SINCE = 23.11;

export interface GpuRequest {
  readonly env: Variables;
  readonly needsStepForEachNode: boolean;
  optionsFor(nodes: readonly string[]): string[];
}

const NO_REQUEST: GpuRequest = { env: {}, needsStepForEachNode: false, optionsFor: () => [] };

/** Reads lines of `scontrol -d show job` such as `Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0-1)`. */
export function countGpus(details: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [, nodes = '', resources = ''] of details.matchAll(/^\s*Nodes=(\S+) CPU_IDs=.* GRES=(.*)$/gm)) {
    const ofEachType = [...resources.matchAll(/(?:^|,)gpu(?::[^:,(]+)?:(\d+)(?=[(,]|$)/g)];
    const count = ofEachType.reduce((sum, [, digits]) => sum + Number(digits), 0);
    for (const node of expandHosts(nodes)) counts.set(node, count);
  }
  return counts;
}

/** `callerEnv` says what the job asked for, and `env` is what Slurm's commands run in. */
export async function findGpuRequest(
  srunPath: string,
  callerEnv: Variables,
  env: Variables,
): Promise<GpuRequest> {
  // Current releases put --gpus-per-task here, among a task's other resources.
  const isForEachTask = callerEnv.SLURM_TRES_PER_TASK?.includes('gpu');
  if (!isForEachTask && !REQUESTS.some((name) => callerEnv[name])) return NO_REQUEST;
  async function scontrol(...args: string[]): Promise<string> {
    try {
      return await askProgram([`${dirname(srunPath)}/scontrol`, ...args], env);
    } catch (error) {
      throw new LaunchFailure('final', `could not ask Slurm for the job's GPUs: ${messageOf(error)}`);
    }
  }
  const version = Number(/\d+\.\d+/.exec(await scontrol('--version'))?.[0]);
  if (version >= EXTERNAL_LAUNCHER_SINCE) return { ...NO_REQUEST, env: { SLURM_EXTERNAL_LAUNCHER: '1' } };
  const counts = countGpus(
    await scontrol('--details', 'show', 'job', env.SLURM_JOB_ID ?? env.SLURM_JOBID ?? ''),
  );
  // Slurm refuses a count for each node that is above the job's least, and deals a total out as it likes.
  const areUnequal = new Set(counts.values()).size > 1;
  const option = areUnequal ? '--gpus=' : '--gres=gpu:';
  return {
    env: {},
    needsStepForEachNode: areUnequal,
    optionsFor: ([node = '']) => [`${option}${counts.get(node) ?? 0}`],
  };
}
