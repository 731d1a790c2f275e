// Finds this user's running mpiruns and DVMs on this host, and talks to them.

import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { UserError } from '../../core/user-error.ts';
import { ownSessionDirectories } from '../../odls/session-files.ts';
import {
  CONTROL_ROOT,
  dvmSocket,
  openPeer,
  type FromHead,
  type HeadReport,
  type Peer,
  type PeerEvents,
  type ToHead,
} from './protocol.ts';

/** Of those whose name passes `wanted`. One whose process was killed is listed too, and refuses to connect. */
export function findControlSockets(wanted: (name: string) => boolean): string[] {
  return ownSessionDirectories(CONTROL_ROOT).flatMap((directory) => {
    try {
      const sockets = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isSocket());
      return sockets.filter(({ name }) => wanted(name)).map(({ name }) => `${directory}/${name}`);
    } catch {
      // Its job has just ended.
      return [];
    }
  });
}

export function connectTo(path: string, events: PeerEvents<FromHead>): Promise<Peer<ToHead> | undefined> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(openPeer(socket, events)));
    socket.once('error', () => resolve(undefined));
  });
}

export async function connectToDvm(name: string, events: PeerEvents<FromHead>): Promise<Peer<ToHead>> {
  for (const path of findControlSockets((found) => found === dvmSocket(name))) {
    const peer = await connectTo(path, events);
    if (peer) return peer;
  }
  const option = name === 'default' ? '' : ` --name ${name}`;
  throw new UserError(
    `no DVM named "${name}" is running on this host; start one with \`orte-dvm start${option}\``,
  );
}

/** `silent` if its process is there but does not answer in time, as after Ctrl-Z. */
export function askForReport(path: string, stacks: boolean): Promise<HeadReport | 'silent' | 'gone'> {
  return new Promise((resolve) => {
    setTimeout(resolve, stacks ? 70_000 : 5000, 'silent').unref();
    const events: PeerEvents<FromHead> = {
      message: (message) => message.type === 'report' && resolve(message.report),
      closed: () => resolve('gone'),
    };
    void connectTo(path, events).then((peer) =>
      peer ? peer.send({ type: 'describe', stacks }) : resolve('gone'),
    );
  });
}
