// `orte-dvm start`, and the start of the server process that it leaves running.

import { spawn, type ChildProcess } from 'node:child_process';
import { Socket } from 'node:net';
import type { Command } from 'commander';
import { tellFront, underCallersLimits } from '../../core/front.ts';
import { parseValue, seconds } from '../../core/params/param.ts';
import { plural } from '../../core/phrases.ts';
import { isUserError, UserError } from '../../core/user-error.ts';
import { sizeThreadPool } from '../../orted/node-daemon.ts';
import { ownSettings, readCaller } from '../caller.ts';
import { exit } from '../command.ts';
import { openPeer } from '../control/protocol.ts';
import { DvmServer, type DvmOptions } from './server.ts';
import { readHostOptions } from '../options/host-options.ts';
import { Screen } from '../terminal/screen.ts';

/** How `start` runs the server, with a socket to itself on this descriptor. */
export const SERVE = '--serve';
const STARTER_FD = 3;
/** Left alone, V8's young generation grows to 48 MiB over many jobs. */
const SMALL_HEAP = '--max-semi-space-size=2';
const PROGRESS_MS = 1000;

type StartNews =
  | { readonly waitingFor: string }
  | { readonly hosts: number; readonly notices: string[] }
  | { readonly error: string };

export async function serve(payloadDir: string): Promise<number> {
  const caller = readCaller([]);
  process.title = 'orte-hnp';
  sizeThreadPool(true);
  let received: (options: DvmOptions) => void;
  let starterGone: () => void = () => exit(1);
  const starter = openPeer<DvmOptions, StartNews>(new Socket({ fd: STARTER_FD }), {
    message: (options) => received(options),
    closed: () => starterGone(),
  });
  const options = await new Promise<DvmOptions>((resolve) => (received = resolve));
  process.chdir(options.cwd);
  tellFront('title', `orte-dvm --name ${options.name}`);
  const { openDvmLog } = await import('./log.ts');
  const server = new DvmServer(options, payloadDir, caller, openDvmLog(options.name));
  // Ctrl-C on `orte-dvm start` must leave no DVM.
  starterGone = () => server.stop();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => server.stop());
  for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
  tellFront('ready');
  const progress = setInterval(() => starter.send({ waitingFor: server.waitingFor }), PROGRESS_MS);
  try {
    starter.send({ hosts: await server.whenUp(), notices: server.notices });
    starterGone = () => {};
    // It must not keep the caller's file system busy.
    process.chdir('/');
  } catch (error) {
    if (!isUserError(error)) throw error;
    starter.send({ error: error.message });
    server.stop();
  }
  clearInterval(progress);
  await server.whenGone();
  return 0;
}

/** The DVM gets a front of its own, and with it the caller's variables and limits as they were. */
function spawnServer(payloadDir: string): ChildProcess {
  const ours = ownSettings();
  const settings = ours.map((name) => `${name}=${process.env[name]}`);
  const node = [
    process.execPath,
    ...process.execArgv,
    SMALL_HEAP,
    `${payloadDir}/start.cjs`,
    'orte-dvm',
    SERVE,
  ];
  const [program, ...args] = underCallersLimits(payloadDir, [
    `${payloadDir}/shepherd`,
    'run',
    'orte-dvm',
    ...settings,
    '--',
    ...node,
  ]);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !ours.includes(name)));
  return spawn(program, args, {
    env,
    cwd: '/',
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
}

export async function start(command: Command, payloadDir: string): Promise<void> {
  const { name, idle } = command.opts<{ name: string; idle: string }>();
  const { warnings, ...hostOptions } = readHostOptions(command, readCaller([]));
  const options: DvmOptions = {
    name,
    cwd: process.cwd(),
    idleSeconds: parseValue(seconds(0, ''), '--idle', idle),
    ...hostOptions,
  };
  const screen = new Screen('orte-dvm');
  for (const warning of warnings) screen.print('stderr', `orte-dvm: ${warning}\n`);
  const server = spawnServer(payloadDir);
  let error = 'the DVM ended while it was starting';
  const hosts = await new Promise<number | undefined>((resolve) => {
    const peer = openPeer<StartNews, DvmOptions>(server.stdio[STARTER_FD] as Socket, {
      closed: () => resolve(undefined),
      message: (news) => {
        if ('waitingFor' in news) screen.showProgress(news.waitingFor);
        if ('error' in news) error = news.error;
        if (!('hosts' in news)) return;
        for (const notice of news.notices) screen.print('stderr', `orte-dvm: ${notice}\n`);
        resolve(news.hosts);
      },
    });
    peer.send(options);
  });
  screen.showProgress('');
  if (hosts !== undefined)
    screen.print('stdout', `DVM "${name}" is ready on ${plural(hosts, 'host')} (pid ${server.pid})\n`);
  await screen.drain();
  if (hosts === undefined) throw new UserError(error);
}
