// A daemon's real surroundings.

import type { Environment } from '../core/byte-text.ts';
import type { Cancel, DaemonLauncher } from '../core/io.ts';
import { nodeClock } from '../core/node-clock.ts';
import type { PlmParams } from '../core/params/plm.ts';
import type { Trace } from '../core/trace.ts';
import { messageOf } from '../core/user-error.ts';
import { createNodeSite } from '../odls/node-site.ts';
import { createPmiServer } from '../pmi/server.ts';
import type { DaemonSurroundings } from './daemon.ts';

/** Most daemons launch nothing, and so never load ssh2. */
export function lazyLauncher(payloadDir: string, params: PlmParams, trace: Trace): DaemonLauncher {
  let launcher: Promise<DaemonLauncher> | undefined;
  return {
    launch(host, events) {
      let cancelled = false;
      let cancel: Cancel | undefined;
      launcher ??= import('../plm/launcher.ts').then(({ createLauncher }) => {
        return createLauncher({ params, payloadDir, nodePath: process.execPath, env: process.env, trace });
      });
      launcher
        .then((loaded) => (cancel = cancelled ? undefined : loaded.launch(host, events)))
        .catch((error) => events.failed({ reason: messageOf(error) }));
      return () => {
        cancelled = true;
        cancel?.();
      };
    },
  };
}

export function nodeSurroundings(
  payloadDir: string,
  login: Environment,
  rootShepherd: () => Promise<string>,
): DaemonSurroundings {
  return {
    clock: nodeClock,
    site: createNodeSite(payloadDir, login, rootShepherd),
    createLauncher: (params, trace) => lazyLauncher(payloadDir, params, trace),
    createPmiServer,
    cleanHost: async (request) => (await import('./clean-host.ts')).cleanHost(payloadDir, request),
  };
}
