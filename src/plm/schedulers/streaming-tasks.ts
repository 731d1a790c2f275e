// Starts one task for each host, whose stdin and stdout are its link. It is for a host that cannot call mpirun,
// or that must first be sent the daemon.

import { openChild, type ChildCommand } from '../child.ts';
import { GREETING, type Transport } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';

/** `shellOn` gives a command whose streams are those of a shell on that host. */
export function streamingTasks(
  shellOn: (host: string) => ChildCommand,
  { trace }: LauncherSettings,
): Transport {
  return {
    async open(host, hostTry) {
      const remote = await openChild(shellOn(host.name), trace, hostTry);
      remote.stdin.write(`${GREETING}\n`);
      return { ...remote, isInClear: true };
    },
  };
}
