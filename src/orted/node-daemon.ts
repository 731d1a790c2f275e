// A daemon's real dependencies.

import { readable, type Environment } from '../core/byte-text.ts';
import { Files } from '../core/files.ts';
import { readFront } from '../core/front.ts';
import type { Cancel, DaemonLauncher } from '../core/io.ts';
import { nodeClock } from '../core/node-clock.ts';
import type { Trace } from '../core/trace.ts';
import { messageOf } from '../core/user-error.ts';
import { createHostServices } from '../odls/real-host.ts';
import { readBuild } from '../plm/build.ts';
import { createPmiServer } from '../pmi/server.ts';
import type { TreeSettings } from '../wire/messages.ts';
import type { DaemonDependencies } from './daemon.ts';

/** Most daemons launch nothing, and so never load ssh2. */
export function lazyLauncher(
  payloadDir: string,
  environment: Environment,
  { plm: params, persistent = false }: Pick<TreeSettings, 'plm' | 'persistent'>,
  trace: Trace,
): DaemonLauncher {
  let launcher: Promise<DaemonLauncher> | undefined;
  function whenLoaded(use: (loaded: DaemonLauncher) => Cancel, failed: (reason: string) => void): Cancel {
    let cancelled = false;
    let cancel: Cancel | undefined;
    launcher ??= import('../plm/launcher.ts').then(({ createLauncher }) => {
      const env = Object.fromEntries(
        Object.entries(environment).map((entry) => entry.map(readable) as [string, string]),
      );
      return createLauncher({
        params,
        payloadDir,
        nodePath: process.execPath,
        env,
        outlivesHosts: persistent,
        files: new Files(),
        trace,
      });
    });
    launcher
      .then((loaded) => (cancel = cancelled ? undefined : use(loaded)))
      .catch((error) => failed(messageOf(error)));
    return () => {
      cancelled = true;
      cancel?.();
    };
  }
  return {
    launch: (host, events) =>
      whenLoaded(
        (loaded) => loaded.launch(host, events),
        (reason) => events.failed({ reason }),
      ),
    copy: (host, payloads, done) => whenLoaded((loaded) => loaded.copy(host, payloads, done), done),
  };
}

/**
 * Call before the first call on Node's thread pool. A call that waits for a reader or a dead mount keeps its
 * thread: mpirun needs one for each of its streams, and a DVM's daemon one for each job that is stuck.
 */
export function sizeThreadPool(persistent: boolean): void {
  process.env.UV_THREADPOOL_SIZE = persistent ? '16' : '6';
}

function describeStartUp(payloadDir: string): string {
  if (process.execArgv.includes('--snapshot-blob')) return 'its start-up snapshot';
  const { node } = readBuild(payloadDir);
  if (node === process.version) return 'its code cache, since no snapshot fits this Node.js and CPU';
  return `source, since its code cache is for Node.js ${node}`;
}

export function nodeDependencies(payloadDir: string, login: Environment): DaemonDependencies {
  return {
    clock: nodeClock,
    host: createHostServices(payloadDir, login, readFront()),
    createLauncher: (settings, trace) => lazyLauncher(payloadDir, login, settings, trace),
    createPmiServer,
    describeStartUp: () => `Node.js ${process.version} started from ${describeStartUp(payloadDir)}`,
    cleanHost: async (request) => (await import('./clean-host.ts')).cleanHost(payloadDir, request),
  };
}
