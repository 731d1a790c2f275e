// How the tasks of one step each get a stream of their own, which srun cannot give them: they call mpirun,
// as Slurm calls srun. Each side proves itself with a secret that has travelled on the step's stdin.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { Deadline } from '../deadline.ts';
import { MARKER } from '../remote-shell.ts';
import { SIGNALS } from './srun.ts';

/** A firewall may drop the connection and send no reset. */
const CALL_SECONDS = 3;
const LONGEST_CALL = 512;
/** Anyone can connect. A task speaks at once, so beyond this many the caller that has been silent longest goes. */
const MOST_SILENT_CALLERS = 256;

const CANNOT_CALL = `echo "${MARKER}cannot-call $SLURMD_NODENAME"`;

/** Only bash can open a socket. Its stdin stays silent after the invitation, and so serves as a timer. */
const CALL = `read -r port ours theirs
{ read -t ${CALL_SECONDS} _; ${CANNOT_CALL}; kill -KILL $$; } <&0 &
command exec 3<>"/dev/tcp/$SLURM_LAUNCH_NODE_IPADDR/$port" && echo "$ours $SLURMD_NODENAME $SLURM_PROCID" >&3 &&
  read -r answer <&3
disown $!; kill -KILL $!
[ -n "$answer" ] && [ "$answer" = "$theirs" ] || { ${CANNOT_CALL}; exit; }
trap : ${SIGNALS}
/bin/sh <&3 >&3 3>&-
echo "${MARKER}exit $?"`;

/** It prints `cannot-call NODE` or, at last, `exit STATUS`. All else on its stdout is its shell's stderr. */
export const CALLING_TASK = [
  ...['/bin/sh', '-c', `command -v bash >/dev/null && exec bash --norc -pc "$0" 2>&1; ${CANNOT_CALL}`],
  CALL,
];

export interface Switchboard {
  /** For the step's stdin. */
  readonly invitation: string;
  close(): void;
}

/** `called` gets a socket whose other end is about to be a shell. `task` is the label of its output. */
export async function openSwitchboard(
  expectedCalls: number,
  called: (node: string, task: number, socket: Socket) => void,
): Promise<Switchboard> {
  const theirs = randomUUID();
  const ours = randomUUID();
  const unproven = new Set<Socket>();

  function screen(socket: Socket): void {
    let heard = '';
    const timeout = new Deadline(CALL_SECONDS, () => socket.destroy());
    const stopScreening = (): void => {
      timeout.stop();
      unproven.delete(socket);
    };
    timeout.renew();
    unproven.add(socket);
    const [oldest] = unproven;
    if (oldest && unproven.size > expectedCalls + MOST_SILENT_CALLERS) {
      unproven.delete(oldest);
      oldest.destroy();
    }
    socket.on('error', () => {}).on('close', stopScreening);
    socket.on('data', function listen(bytes: Buffer) {
      heard += bytes.toString();
      if (!heard.endsWith('\n') && heard.length < LONGEST_CALL) return;
      const [secret, node = '', task] = heard.split(' ');
      if (secret !== theirs) return void socket.destroy();
      stopScreening();
      socket.off('data', listen).write(`${ours}\n`);
      called(node, Number(task), socket);
    });
  }

  const server = createServer({ noDelay: true }, screen).listen({
    port: 0,
    backlog: 65_535,
    exclusive: true,
  });
  await once(server, 'listening');
  // A call that could not be accepted gets a step of its own.
  server.on('error', () => {});
  return {
    invitation: `${(server.address() as AddressInfo).port} ${theirs} ${ours}\n`,
    close() {
      server.close();
      for (const socket of unproven) socket.destroy();
    },
  };
}
