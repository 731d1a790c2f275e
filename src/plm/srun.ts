// Reaches the hosts of a Slurm job through srun. Each daemon is a step, whose stdin and stdout are its link.

import { findProgram, openChild, requirePlainNames } from './child.ts';
import { LaunchFailure } from './failure.ts';
import { GREETING, type Transport } from './session.ts';
import type { LauncherSettings, Variables } from './settings.ts';
import { splitWords } from './words.ts';

const STEP_OPTIONS = [
  '--job-name=orted',
  '--nodes=1',
  '--ntasks=1',
  '--cpu-bind=none',
  '--mpi=none',
  '--export=ALL',
  '--unbuffered',
];

const SIGNALS = 'HUP INT TERM USR1 USR2';
/**
 * An unbuffered step's stdout is a terminal; cat makes it a pipe. Slurm signals every process of a step, and
 * kills them all when the first has gone, so these two must outlast the ranks' last moments.
 */
const TASK = `trap : ${SIGNALS}; /bin/sh | { trap '' ${SIGNALS}; exec cat; }`;

/** A killed srun gets its step killed outright, or not told at all. At end of input the daemon tidies up. */
const UNWIND_SECONDS = 10;

/** What srun needs to find the job. It would take most other SLURM_ variables as options for our step. */
const FINDS_THE_JOB = /^SLURM_(JOB_?ID|CONF(_SERVER)?|CLUSTER_NAME|WORKING_CLUSTER|JWT|SACK_SOCKET)$/;
/** The step inherits srun's environment, and these describe this host's login. */
const NOT_FOR_THE_STEP = /^(SLURM_|SRUN_|SSH_|PMIX?_|HOSTNAME$|DISPLAY$|XDG_(RUNTIME_DIR|SESSION_))/;

function srunEnvironment(env: Variables): Variables {
  const kept = Object.entries(env).filter(
    ([name]) => FINDS_THE_JOB.test(name) || !NOT_FOR_THE_STEP.test(name),
  );
  // All that the job has on the node, shared with other steps. As variables, an older Slurm ignores them.
  return { ...Object.fromEntries(kept), SLURM_OVERLAP: '1', SLURM_WHOLE: '1' };
}

export function createSrunTransport(settings: LauncherSettings): Transport {
  const advice = 'to launch with ssh instead, add --mca plm rsh';
  const diagnose = (reason: string): LaunchFailure => new LaunchFailure('final', reason, advice);
  const env = srunEnvironment(settings.env);
  if (!(env.SLURM_JOB_ID ?? env.SLURM_JOBID)) throw diagnose('plm is slurm, but this is not a Slurm job');
  const srun = findProgram('srun', env);
  if (!srun) throw diagnose('plm is slurm, but srun is not on PATH');
  const options = [...STEP_OPTIONS, ...splitWords(settings.params.plm_slurm_args, 'plm_slurm_args')];
  // srun passes its limits on to the step, and Node has raised this one. bin/launch.bash notes what it was.
  const descriptorLimit = parseInt(settings.env.ORTE_START ?? '');
  return {
    async open(host, attempt) {
      if (host.name === settings.env.SLURMD_NODENAME) return 'this-host';
      requirePlainNames(host, 'srun');
      const argv = [srun, ...options, `--nodelist=${host.name}`, '/bin/sh', '-c', TASK];
      const session = await openChild(
        { name: 'srun', argv, env, diagnose, unwindSeconds: UNWIND_SECONDS, descriptorLimit },
        settings.trace,
        attempt,
      );
      session.stdin.write(`${GREETING}\n`);
      return session;
    },
  };
}
