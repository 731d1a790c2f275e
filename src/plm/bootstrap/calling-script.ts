// The script of a task whose daemon calls mpirun. Nothing else can be sent to such a task, so its host must have
// the daemon and Node.js where we have them. The script holds the key, so it must never be on a command line.

import { readBuild } from '../build.ts';
import { SIGNALS } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { quote, startIfInstalled } from './shell-text.ts';

/** Neither a shell, a scheduler nor the daemon exits with this. */
const NOT_INSTALLED = 97;

/** `hostAndAddresses` is shell text: the host's name as we know it, then where it can find us. */
export function callingScript(
  settings: LauncherSettings,
  invitation: string,
  hostAndAddresses: string,
): string {
  const start = startIfInstalled(settings, readBuild(settings.payloadDir), `--call ${hostAndAddresses}`);
  // echo is built into every shell.
  return `trap : ${SIGNALS}; echo ${quote(invitation)} | (${start}; exit ${NOT_INSTALLED})`;
}

/** For a task that ended without calling. */
export function explainEnding(ending: string): string {
  const isInstalled = !ending.endsWith(` status ${NOT_INSTALLED}`);
  return isInstalled ? ending : 'it does not have this installation and its Node.js at our paths';
}
