// Gets a daemon running on another host: over the built-in ssh client, the system's ssh, an agent or a scheduler.

import type { DaemonLauncher } from '../core/io.ts';
import type { Bootstrap } from './bootstrap/bootstrap.ts';
import { findProgram } from './child.ts';
import { chooseScheduler, SSH_ADVICE } from './choice.ts';
import { LaunchFailure } from './failure.ts';
import { withFallback } from './fallback.ts';
import { launchHost, type LaunchContext } from './host-launch.ts';
import type { Transport } from './remote-shell.ts';
import type { LauncherSettings } from './settings.ts';
import { LaunchQueue } from './launch-queue.ts';
import { createSchedulerTransport } from './schedulers/transport.ts';
import { createSlurmTransport } from './slurm/transport.ts';

export type { LauncherSettings };

/** A firewall between hosts may drop a login silently, and whoever asked for the copy can send it instead. */
const COPY_TIMEOUT_SECONDS = 5;

/** ssh2 and node:crypto are loaded only where they are used, so that a scheduler's launcher starts sooner. */
async function createSshTransport(settings: LauncherSettings): Promise<Transport> {
  const { SshTransport } = await import('./ssh/transport.ts');
  return new SshTransport(settings);
}

/** A site may forbid its scheduler's tasks, as Grid Engine's loose integration does, and leave ssh open. */
function orElseSsh(tasks: Transport, ssh: Transport): Transport {
  let hasSaidSo = false;
  return withFallback(tasks, ssh, (host, reason, hostTry) => {
    if (hasSaidSo) return;
    hasSaidSo = true;
    const why = reason.replaceAll('\n', ': ');
    hostTry.notice(`using ssh where the scheduler cannot start a daemon, as on ${host.name}: ${why}`);
  });
}

async function chooseTransport(settings: LauncherSettings, queue: LaunchQueue): Promise<Transport> {
  const { params, env } = settings;
  if (params.plm === 'isolated') {
    throw new LaunchFailure('final', 'plm is isolated, which keeps a job on this host', SSH_ADVICE);
  }
  const scheduler = chooseScheduler(params, env);
  if (scheduler === 'slurm') {
    // A container inside a Slurm job has the job's variables, but often no srun.
    if (params.plm === 'slurm' || (await findProgram('srun', settings)))
      return createSlurmTransport(settings, queue);
  } else if (scheduler) {
    const tasks = await createSchedulerTransport(scheduler, settings);
    if (tasks) return params.plm === 'auto' ? orElseSsh(tasks, await createSshTransport(settings)) : tasks;
  }
  if (!params.plm_rsh_agent) return createSshTransport(settings);
  const { createAgentTransport } = await import('./agent.ts');
  return createAgentTransport(settings);
}

/** Bad settings are reported as the failure of a launch. */
export function createLauncher(settings: LauncherSettings): DaemonLauncher {
  let transport: Promise<Transport> | undefined;
  const queue = new LaunchQueue(settings.params.plm_rsh_num_concurrent);
  let loaded: Promise<Bootstrap> | undefined;
  const bootstrap = (): Promise<Bootstrap> =>
    (loaded ??= import('./bootstrap/bootstrap.ts').then(({ Bootstrap }) => new Bootstrap(settings)));
  const context: LaunchContext = {
    settings,
    transport: () => (transport ??= chooseTransport(settings, queue)),
    useShell: async (...shell) => (await bootstrap()).startDaemon(...shell),
    queue,
    timeoutSeconds: settings.params.plm_launch_timeout,
    waitUntil: process.uptime() + settings.params.plm_wait_for_hosts,
  };
  return {
    launch: (host, events) => launchHost(context, host, events),
    copy(host, payloads, done) {
      const copying: LaunchContext = {
        ...context,
        useShell: async (...shell) => (await bootstrap()).copy(payloads, ...shell),
        timeoutSeconds: COPY_TIMEOUT_SECONDS,
        waitUntil: 0,
      };
      return launchHost(copying, host, {
        started(stream) {
          stream.close();
          done();
        },
        isThisHost: () => done('the name leads to the sender itself'),
        failed: ({ reason }) => done(reason),
        progress() {},
        notice() {},
      });
    },
  };
}
