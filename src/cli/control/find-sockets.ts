// Finds the control sockets of this user's running mpiruns and DVMs on this host.

import { defined } from '../../core/assert.ts';
import { readProcess, readProcFile } from '../../odls/processes.ts';
import { isOwnSessionDirectory, SESSION_PREFIX, statusOf } from '../../odls/session-files.ts';
import { SOCKET_CHECK_MS } from './protocol.ts';

/** Gives the directory, the pid of the process that listens, and a DVM's name. */
const SOCKET_PATH = new RegExp(
  ` (/\\S*/${SESSION_PREFIX}[\\w.]+\\.(\\d+))/(?:mpirun|dvm\\.([\\w.-]+))$`,
  'gm',
);
const MOVING_RETRY_MS = 50;

export interface ControlSocket {
  readonly path: string;
  /** That of the front, which is the one that the user knows. */
  readonly pid: number;
  readonly dvm?: string;
}

/** From the kernel's list of bound sockets, since /tmp may be huge, or closed to listing. */
function listSockets(): (ControlSocket & { readonly directory: string })[] {
  const found = [...readProcFile('net/unix').matchAll(SOCKET_PATH)].map(
    ([text, directory = '', pid, dvm]) => ({
      path: text.trim(),
      directory,
      pid: readProcess(Number(pid))?.parent ?? 0,
      dvm,
    }),
  );
  return [...new Map(found.map((socket) => [socket.path, socket])).values()];
}

/** Waits a moment for one whose directory has just been removed, and that is about to move. */
export async function findControlSockets(
  wanted: (socket: ControlSocket) => boolean,
): Promise<ControlSocket[]> {
  for (let waited = 0; ; waited += MOVING_RETRY_MS) {
    const sockets = listSockets().filter(wanted);
    const own = sockets.filter(({ directory, path }) => isOwnSessionDirectory(directory) && statusOf(path));
    const isMoving = ({ directory, pid }: (typeof sockets)[number]): boolean =>
      !statusOf(directory) &&
      statusOf(`/proc/${pid}`)?.uid === BigInt(defined(process.geteuid)()) &&
      !own.some((other) => other.pid === pid);
    if (!sockets.some(isMoving) || waited > 2 * SOCKET_CHECK_MS) return own;
    await new Promise((resolve) => setTimeout(resolve, MOVING_RETRY_MS));
  }
}
