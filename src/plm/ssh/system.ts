// The command line for the system's ssh, and what its complaints mean.

import type { HostAddress } from '../../core/host.ts';
import { environmentFor, requirePlainNames, type ChildCommand } from '../child.ts';
import { LaunchFailure, type FailureKind } from '../failure.ts';
import { LOGIN_COMMAND } from '../remote-shell.ts';
import type { Variables } from '../settings.ts';
import type { HostConfig } from './config.ts';

export interface SshProgram {
  readonly path: string;
  readonly args: readonly string[];
}

const asOptions = (settings: readonly string[]): string[] => settings.flatMap((setting) => ['-o', setting]);

/** For ssh the first value wins, so these go before the user's: no prompt, and nothing but our command. */
const REQUIRED = ['BatchMode=yes', 'RemoteCommand=none'];
/** As scp has them: what is configured for one interactive login must not be repeated for each host. */
const DEFAULTS = ['ClearAllForwardings=yes', 'ControlMaster=no'];
/** ssh then gives up on a dead host after 35 s. */
const KEEPALIVE = { ServerAliveInterval: 5, ServerAliveCountMax: 6 };

export const DROPPED_ADVICE =
  "sshd does that when it is overloaded or refuses this client; see the host's log, MaxStartups and PerSourcePenalties";

const COMPLAINTS: readonly [RegExp, FailureKind, string?][] = [
  [/Host key verification failed/, 'final', 'log in once with ssh to check the host key'],
  [
    /Permission denied \(|Too many authentication/,
    'final',
    'ssh must get in with no prompt: use a key, with ssh-add if it has a passphrase',
  ],
  [/Could not resolve|Connection refused|No route to host|is unreachable|timed out|open failed/, 'not-up'],
  [/_exchange_identification|Connection (closed|reset) by/, 'dropped', DROPPED_ADVICE],
];

export function diagnoseSsh(reason: string, otherwise: FailureKind = 'final'): LaunchFailure {
  const [, kind = otherwise, advice] = COMPLAINTS.find(([pattern]) => pattern.test(reason)) ?? [];
  return new LaunchFailure(kind, reason, advice);
}

export function sshCommand(
  program: SshProgram,
  host: HostAddress,
  config: HostConfig,
  env: Variables,
): ChildCommand {
  requirePlainNames(host, 'ssh');
  const keepalive = Object.entries(KEEPALIVE).filter(
    ([keyword]) => !config.options.has(keyword.toLowerCase()),
  );
  const argv = [
    program.path,
    '-x',
    ...asOptions(REQUIRED),
    ...(host.user === undefined ? [] : ['-l', host.user]),
    ...(host.port === undefined ? [] : ['-p', String(host.port)]),
    ...program.args,
    ...asOptions([...DEFAULTS, ...keepalive.map((setting) => setting.join('='))]),
    '-T',
    '--',
    host.name,
    LOGIN_COMMAND,
  ];
  // BatchMode does not reach the ssh that a ProxyJump starts.
  const sshEnv = { ...environmentFor(program.path, env), SSH_ASKPASS_REQUIRE: 'never' };
  return { name: 'ssh', argv, env: sshEnv, diagnose: diagnoseSsh, farHost: 'up' };
}
