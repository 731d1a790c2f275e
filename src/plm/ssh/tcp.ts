// Finds a host's addresses, and connects to the first that answers.

import { lookup } from 'node:dns';
import { Socket } from 'node:net';
import { systemReason } from '../../core/system-error.ts';
import { ownAddresses } from '../../core/own-addresses.ts';
import type { HostTry } from '../host-try.ts';
import { LaunchFailure } from '../failure.ts';
import { Deadline } from '../deadline.ts';
import type { Plan } from './plan.ts';

/** One silent address, such as an IPv6 one with no route, must leave time for the others. */
const SECONDS_FOR_ONE_OF_SEVERAL = 10;
/** As OpenSSH spaces its ConnectionAttempts. */
const BETWEEN_ROUNDS_MS = 1000;

/** ssh2 writes each packet in three parts, which would be three system calls and three TCP segments. */
function gatherWrites(socket: Socket): Socket {
  const write = socket.write.bind(socket);
  socket.write = (bytes: Uint8Array | string) => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return write(bytes);
  };
  return socket;
}

export function areOwnAddresses(addresses: readonly string[]): boolean {
  return addresses.every((address) => address.startsWith('127.') || ownAddresses().includes(address));
}

export function findAddresses(name: string, family: Plan['family']): Promise<string[]> {
  return new Promise((resolve, reject) =>
    lookup(name, { all: true, family }, (error, found) => {
      if (!error) return resolve(found.map(({ address }) => address));
      const cause =
        error.code === 'ENOTFOUND' ? 'unknown host' : `unknown host, or no name server (${error.code})`;
      reject(new LaunchFailure('not-up', `could not resolve ${name}: ${cause}`, 'check the name'));
    }),
  );
}

export function isOwnName(name: string): Promise<boolean> {
  return findAddresses(name, 0).then(areOwnAddresses, () => false);
}

function pauseBetweenRounds(hostTry: HostTry): Promise<unknown> {
  return new Promise((resolve) => hostTry.hold(() => setTimeout(resolve, BETWEEN_ROUNDS_MS), clearTimeout));
}

/** ConnectionAttempts covers the name too: in Kubernetes, a pod's name resolves only once the pod is up. */
export async function awaitAddresses(plan: Plan, hostTry: HostTry): Promise<string[]> {
  for (let round = 1; round < plan.connectionAttempts; round++) {
    const addresses = await findAddresses(plan.hostName, plan.family).catch(() => undefined);
    if (addresses) return addresses;
    await pauseBetweenRounds(hostTry);
    hostTry.enter(`looking up ${plan.hostName}, try ${round + 1}`);
  }
  return findAddresses(plan.hostName, plan.family);
}

/** Resolves with the reason if it fails. */
function connectTo(host: string, port: number, seconds: number, hostTry: HostTry): Promise<Socket | string> {
  return new Promise((resolve) => {
    const timeout = new Deadline(seconds, () => fail(`no answer for ${seconds} s`));
    const release = (socket: Socket): void => {
      timeout.stop();
      socket.destroy();
    };
    const socket = hostTry.hold(() => new Socket(), release);
    const fail = (problem: string): void => {
      release(socket);
      resolve(`${host} port ${port}: ${problem}`);
    };
    if (seconds > 0) timeout.renew();
    socket
      .on('error', (error) => fail(systemReason(error)))
      .connect({ host, port }, () => {
        timeout.stop();
        resolve(gatherWrites(socket.setNoDelay()));
      });
  });
}

export async function connect(addresses: readonly string[], plan: Plan, hostTry: HostTry): Promise<Socket> {
  for (let round = 1; ; round++) {
    const problems = [];
    for (const address of addresses) {
      hostTry.enter(`connecting to ${address} port ${plan.port}`);
      const seconds = plan.connectTimeout || (address === addresses.at(-1) ? 0 : SECONDS_FOR_ONE_OF_SEVERAL);
      const outcome = await connectTo(address, plan.port, seconds, hostTry);
      if (typeof outcome !== 'string') return outcome;
      problems.push(outcome);
    }
    if (round >= plan.connectionAttempts) {
      const advice = 'check that the host is up and runs sshd';
      throw new LaunchFailure('not-up', `could not connect to ${problems.join(', or to ')}`, advice);
    }
    await pauseBetweenRounds(hostTry);
  }
}
