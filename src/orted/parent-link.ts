// How a daemon reaches its parent. Its launcher chooses, with the first argument:
//   --link               Over stdin and stdout, which ssh or the user's agent carries.
//   --tls-link           The same, in TLS, since a scheduler's streams are in clear. The key comes first on stdin.
//   --call HOST ADDRESS...  Over TLS to a port of mpirun's. The key and the port come on stdin; HOST is our name.

import { once } from 'node:events';
import { connect, Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { nodeClock } from '../core/node-clock.ts';
import { systemReason } from '../core/system-error.ts';
import { deadline } from '../core/timers.ts';
import { UserError } from '../core/user-error.ts';
import { connectTls } from '../routed/tls.ts';

/** A firewall may drop the connection and send no reset. */
const CALL_SECONDS = 3;

export const LINK_OPTIONS = ['--link', '--tls-link', '--call'];

export interface ParentLink {
  readonly input: Socket;
  readonly output: Socket;
}

/** The launcher sends nothing more until we answer. */
function readInvitation(input: Socket): Promise<string[]> {
  return new Promise((resolve, reject) => {
    let line = '';
    input.on('end', () => reject(new UserError('no key came on stdin')));
    input.on('data', function listen(bytes: Buffer) {
      line += bytes.toString();
      if (!line.endsWith('\n')) return;
      input.off('data', listen).pause();
      resolve(line.trim().split(' '));
    });
  });
}

async function callOne(address: string, port: number, key: string, host: string): Promise<Socket> {
  const socket = connect({ host: address, port, noDelay: true });
  const giveUp = (): Socket => socket.destroy(new Error(`no answer for ${CALL_SECONDS} s`));
  const cancel = deadline(nodeClock, CALL_SECONDS * 1000, giveUp);
  await once(socket, 'connect').finally(cancel);
  return connectTls(socket, key, host);
}

async function call(stdin: Socket, [host = '', ...addresses]: readonly string[]): Promise<Socket> {
  const [key = '', port] = await readInvitation(stdin);
  const problems = [];
  for (const address of addresses) {
    try {
      return await callOne(address, Number(port), key, host);
    } catch (error) {
      problems.push(`${address} port ${port}: ${systemReason(error)}`);
    }
  }
  throw new UserError(`could not call mpirun at ${problems.join(', or at ')}`);
}

export async function openParentLink([option, ...rest]: readonly string[]): Promise<ParentLink> {
  const input = new Socket({ fd: 0, readable: true, writable: false });
  if (option === '--call') {
    const socket = await call(input, rest);
    return { input: socket, output: socket };
  }
  const output = new Socket({ fd: 1, readable: false, writable: true }).setNoDelay();
  if (option === '--link') return { input, output };
  const [key = ''] = await readInvitation(input);
  const socket = await connectTls(Duplex.from({ readable: input, writable: output }), key, 'orted');
  return { input: socket, output: socket };
}
