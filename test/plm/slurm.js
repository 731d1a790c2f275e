// Debian's slurmctld, slurmd and munge, running inside a test cluster. They end when the cluster does.

import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import { eventually } from '../support/run.js';

/** Below the ports that the kernel hands out, so that a firewall can tell srun's from others. */
export const SRUN_PORTS = '20000-20999';

/** Returns the environment that Slurm's commands need on that cluster. */
export async function startSlurm(cluster) {
  const directory = `${dirname(cluster.home)}/slurm`;
  const env = { SLURM_CONF: `${directory}/slurm.conf` };
  mkdirSync(`${directory}/state`, { recursive: true });
  writeFileSync(`${directory}/munge.key`, randomBytes(128), { mode: 0o600 });
  // Slurm wants only that a GPU is a device file. These are /dev/null.
  for (const gpu of [0, 1, 2, 3]) execFileSync('mknod', [`${directory}/gpu${gpu}`, 'c', '1', '3']);
  writeFileSync(`${directory}/gres.conf`, `Name=gpu File=${directory}/gpu[0-3]\n`);
  // No plug-in here uses cgroups. Naming a version keeps slurmd from looking for them.
  writeFileSync(`${directory}/cgroup.conf`, 'CgroupPlugin=cgroup/v1\n');
  writeFileSync(
    env.SLURM_CONF,
    `ClusterName=test
SlurmctldHost=head
AuthInfo=socket=${directory}/munge.socket
StateSaveLocation=${directory}/state
SlurmdSpoolDir=${directory}/spool-%n
SlurmctldPidFile=${directory}/head.pid
SlurmdPidFile=${directory}/%n.pid
SlurmctldLogFile=${directory}/head.log
SlurmdLogFile=${directory}/%n.log
SrunPortRange=${SRUN_PORTS}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node[1-${cluster.nodes.length}] CPUs=${Math.min(2, availableParallelism())} Gres=gpu:4
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES
`,
  );
  const run = async (host, argv) => {
    const { status, stdout, stderr } = await cluster.run(host, argv, { env });
    if (status !== 0) throw new Error(`${argv[0]} failed on ${host}: ${stderr}`);
    return stdout;
  };
  const files = ['key', 'log', 'pid', 'seed'].map((kind) => `--${kind}-file=${directory}/munge.${kind}`);
  await run('head', ['/usr/sbin/munged', '--force', `--socket=${directory}/munge.socket`, ...files]);
  await run('head', ['/usr/sbin/slurmctld']);
  await Promise.all(cluster.nodes.map((node) => run(node, ['/usr/sbin/slurmd'])));
  const idleNodes = () =>
    run('head', ['sinfo', '--noheader', '--states=idle', '--responding', '--format=%D']);
  await eventually(async () => Number(await idleNodes()) === cluster.nodes.length, "Slurm's nodes", 60_000);
  return env;
}
