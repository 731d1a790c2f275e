// Logs in over a connected socket with ssh2, and starts the remote shell.

import type { Socket } from 'node:net';
import type { Algorithms, ClientChannel } from 'ssh2';
import Client from 'ssh2/lib/client.js';
import { farHostOf } from '../../routed/tcp-state.ts';
import type { HostTry } from '../host-try.ts';
import { LaunchFailure } from '../failure.ts';
import { ShellEnd } from '../shell-end.ts';
import { describeExit, LOGIN_COMMAND, type RemoteShell } from '../remote-shell.ts';
import { Tail } from '../tail.ts';
import { asAgent, type Identity } from './identities.ts';
import { NeedsSystemSsh, type Plan } from './plan.ts';
import { takeShortcuts } from './shortcuts.ts';
import { DROPPED_ADVICE } from './system.ts';

export interface Login {
  readonly plan: Plan;
  readonly identities: readonly Identity[];
  readonly hostKeyAlgorithms: readonly string[];
  /** Undefined if the key is good. */
  objectionTo(hostKey: Buffer): Error | undefined;
}

type Ssh2Error = Error & { level?: string };

/** Whatever ssh2 cannot get past, OpenSSH may, and if not it says why in words that people know. */
function judge(error: Ssh2Error): Error {
  if (error.level === 'client-authentication')
    return new NeedsSystemSsh('a login that accepts none of our keys');
  if (error.level !== 'client-socket' && !error.message.includes('lost before'))
    return new NeedsSystemSsh(error.message);
  return new LaunchFailure('dropped', 'the host closed the connection before authentication', DROPPED_ADVICE);
}

function toRemoteShell(client: Client, channel: ClientChannel, socket: Socket): RemoteShell {
  const { localPort = 0, remotePort = 0 } = socket;
  const stderr = new Tail();
  const end = new ShellEnd();
  let problem = 'the ssh connection closed';
  client.on('error', (error) => (problem = `the ssh connection failed: ${error.message}`));
  channel.stderr.on('data', (bytes: Buffer) => stderr.add(bytes));
  channel.on('error', () => {});
  channel.on('exit', (status: number | null, signal?: string) =>
    end.exited(describeExit('the remote command', status, signal), channel),
  );
  channel.on('close', () => end.closed(problem));
  const release = (): void => {
    // Saying goodbye keeps a complaint out of the host's log.
    client.end();
    socket.destroy();
    end.closed('the link was closed');
  };
  return {
    stdin: channel,
    stdout: channel,
    stderr,
    ended: end.ended,
    diagnose: (reason) =>
      new LaunchFailure('final', reason, "check that the account's login shell runs commands"),
    farHost: () => farHostOf(localPort, remotePort),
    release,
  };
}

export function logIn(socket: Socket, login: Login, hostTry: HostTry): Promise<RemoteShell> {
  const { plan } = login;
  return new Promise((resolve, reject) => {
    const client = new Client();
    let verifiedKey: Buffer | undefined;
    const fail = (error: Error): void => {
      socket.destroy();
      reject(error);
    };
    const hostVerifier = (key: Buffer): boolean => {
      // The host presents its key again each time that the session's keys are renewed.
      if (verifiedKey) return key.equals(verifiedKey);
      const objection = login.objectionTo(key);
      if (objection) fail(objection);
      else verifiedKey = Buffer.from(key);
      return !objection;
    };

    // An agent that declines to sign with one key may still sign with the next.
    client.on('error', (error: Ssh2Error) => error.level === 'agent' || fail(judge(error)));
    client.on('close', () => fail(judge(new Error('connection lost before authentication'))));
    client.once('handshake', () => hostTry.enter(`logging in as ${plan.user}`));
    client.on('ready', () => {
      hostTry.enter('waiting for the login shell', 'final');
      client.exec(LOGIN_COMMAND, (error, channel) => {
        if (error) return fail(new LaunchFailure('final', `sshd would not run a command: ${error.message}`));
        resolve(
          hostTry.hold(
            () => toRemoteShell(client, channel, socket),
            (remote) => remote.release(),
          ),
        );
      });
    });

    hostTry.enter(`waiting for sshd on ${socket.remoteAddress} port ${plan.port}`);
    client.connect({
      sock: socket,
      username: plan.user,
      // Our own deadline allows for this process having been stopped; ssh2's timers do not.
      readyTimeout: 0,
      hostVerifier,
      agent: asAgent(login.identities),
      authHandler: ['agent'],
      algorithms: {
        kex: plan.algorithms.kexalgorithms,
        cipher: plan.algorithms.ciphers,
        hmac: plan.algorithms.macs,
        serverHostKey: login.hostKeyAlgorithms,
        compress: ['none'],
      } as Algorithms,
    });
    takeShortcuts(client, (key) => login.identities.some((each) => each.key === key && !each.inAgent));
  });
}
