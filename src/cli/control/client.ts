// Finds this user's running mpiruns and DVMs on this host, and talks to them.

import { connect } from 'node:net';
import { defined } from '../../core/assert.ts';
import { UserError } from '../../core/user-error.ts';
import { readBuild } from '../../plm/build.ts';
import { printAll } from '../command.ts';
import { readProcess, readProcFile } from '../../odls/processes.ts';
import { isOwnSessionDirectory, SESSION_PREFIX, statusOf } from '../../odls/session-files.ts';
import {
  openPeer,
  SOCKET_CHECK_MS,
  type DvmOrder,
  type FromHead,
  type HeadReport,
  type Peer,
  type PeerEvents,
  type Question,
  type ToHead,
} from './protocol.ts';

/** Gives the directory, the pid of the process that listens, and a DVM's name. */
const SOCKET_PATH = new RegExp(
  ` (/\\S*/${SESSION_PREFIX}[\\w.]+\\.(\\d+))/(?:mpirun|dvm\\.([\\w.-]+))$`,
  'gm',
);
const MOVING_RETRY_MS = 50;
export const ANSWER_MS = 5000;
const STACKS_MS = 70_000;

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

export function connectTo(path: string, events: PeerEvents<FromHead>): Promise<Peer<ToHead> | undefined> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(openPeer(socket, events)));
    socket.once('error', () => resolve(undefined));
  });
}

/** For advice: the command that does `verb` to this DVM. */
export const dvmCommand = (verb: string, name: string): string =>
  `\`orte-dvm ${verb}${name === 'default' ? '' : ` --name ${name}`}\``;

export async function connectToDvm(name: string, events: PeerEvents<FromHead>): Promise<Peer<ToHead>> {
  for (const { path } of await findControlSockets(({ dvm }) => dvm === name)) {
    const peer = await connectTo(path, events);
    if (peer) return peer;
  }
  throw new UserError(
    `no DVM named "${name}" is running on this host; start one with ${dvmCommand('start', name)}`,
  );
}

export const otherBuild = (name: string): UserError =>
  new UserError(
    `the DVM "${name}" runs another build of orte-ts; stop it with ${dvmCommand('stop', name)}, and start it again`,
  );
export const silentDvm = (name: string): UserError =>
  new UserError(`the DVM "${name}" does not answer; its process may be stopped, or be of an older build`);

/** Prints what the DVM says, and gives the status that it ends with. */
export function giveOrder(name: string, order: DvmOrder, payloadDir: string): Promise<number> {
  return new Promise((resolve, reject) => {
    const silence = setTimeout(reject, ANSWER_MS, silentDvm(name));
    const connection = connectToDvm(name, {
      message(message) {
        clearTimeout(silence);
        if (message.type === 'print') printAll(message.stream === 'stdout' ? 1 : 2, message.text);
        if (message.type === 'finished') {
          printAll(2, message.report);
          resolve(message.status);
        }
        if (message.type !== 'greeting') return;
        if (message.build !== readBuild(payloadDir).id) reject(otherBuild(name));
        else void connection.then((dvm) => dvm.send({ type: 'order', order }));
      },
      closed: () => reject(new UserError(`the DVM "${name}" has stopped`)),
    });
    connection.then((dvm) => dvm.send({ type: 'greet' }), reject);
  });
}

/** `silent` if its process is there but does not answer in time. */
export function askForReport(path: string, question: Question): Promise<HeadReport | 'silent' | 'gone'> {
  return new Promise((resolve) => {
    const finish = (answer: HeadReport | 'silent' | 'gone'): void => {
      resolve(answer);
      clearTimeout(timer);
      void connection.then((peer) => peer?.close());
    };
    const timer = setTimeout(finish, question.detail === 'stacks' ? STACKS_MS : ANSWER_MS, 'silent');
    const connection = connectTo(path, {
      message(message) {
        if (message.type === 'report') finish(message.report);
      },
      closed: () => finish('gone'),
    });
    void connection.then((peer) => (peer ? peer.send({ type: 'describe', ...question }) : finish('gone')));
  });
}
