// orte-dvm: starts, describes, changes and stops persistent daemons.

import { spawn, type ChildProcess } from 'node:child_process';
import { Socket } from 'node:net';
import { Command } from 'commander';
import { toByteText } from '../core/byte-text.ts';
import { tellFront, underCallersLimits } from '../core/front.ts';
import { integer, parseValue, seconds } from '../core/params/param.ts';
import { plural } from '../core/phrases.ts';
import { isUserError, UserError } from '../core/user-error.ts';
import { readProcess, reread } from '../odls/processes.ts';
import { sizeThreadPool } from '../orted/node-daemon.ts';
import { readHostfile } from '../rmaps/hosts/hostfile.ts';
import { parseHostOption } from '../rmaps/hosts/mention.ts';
import { narrow } from '../rmaps/hosts/narrow.ts';
import { userFile } from '../rmaps/lines.ts';
import type { HostList } from '../rmaps/request.ts';
import { ownSettings, readCaller } from './caller.ts';
import { exit, printAll, runCommand } from './command.ts';
import { ANSWER_MS, connectToDvm, giveOrder, silentDvm } from './control/client.ts';
import {
  openPeer,
  type DvmOrder,
  type FromHead,
  type HeadReport,
  type PeerEvents,
} from './control/protocol.ts';
import { describeHead } from './control/report-text.ts';
import { DvmServer, type DvmOptions } from './dvm/server.ts';
import { addHostOptions, readHostOptions } from './options/host-options.ts';
import { Screen } from './terminal/screen.ts';

/** How `start` runs the server, with a socket to itself on this descriptor. */
const SERVE = '--serve';
const STARTER_FD = 3;
/** Left alone, V8's young generation grows to 48 MiB over many jobs. */
const SMALL_HEAP = '--max-semi-space-size=2';
const PROGRESS_MS = 1000;

type StartNews =
  | { readonly waitingFor: string }
  | { readonly hosts: number; readonly notices: string[] }
  | { readonly error: string };

function checkName(name: string): string {
  if (!/^\w[\w.-]{0,31}$/.test(name))
    throw new UserError(
      `a DVM's name is up to 32 letters, digits, dots, dashes and underscores, not "${name}"`,
    );
  return name;
}

function readHosts(verb: string, hosts: readonly string[], hostfile?: string): HostList {
  if (hosts.length > 0 === (hostfile !== undefined))
    throw new UserError(`${verb} takes either hosts or --hostfile`);
  if (hostfile === undefined) return narrow(parseHostOption(verb, hosts.join()));
  return narrow(readHostfile(userFile('hostfile', readCaller([]).cwd, toByteText(hostfile))));
}

async function serve(payloadDir: string): Promise<number> {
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
  const { openDvmLog } = await import('./dvm/log.ts');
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

async function start(command: Command, payloadDir: string): Promise<void> {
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
  screen.print(
    'stdout',
    hosts === undefined ? '' : `DVM "${name}" is ready on ${plural(hosts, 'host')} (pid ${server.pid})\n`,
  );
  await screen.drain();
  if (hosts === undefined) throw new UserError(error);
}

/** Sends `describe` and then `order`. A DVM that does not answer the first in time is an error. */
function askDvm(
  name: string,
  order?: 'stop',
): { report: Promise<HeadReport | undefined>; closed: Promise<void> } {
  let closed = (): void => {};
  const report = new Promise<HeadReport | undefined>((resolve, reject) => {
    const events: PeerEvents<FromHead> = {
      message(message) {
        if (message.type === 'report') resolve(message.report);
      },
      closed() {
        resolve(undefined);
        closed();
      },
    };
    connectToDvm(name, events).then((dvm) => {
      setTimeout(reject, ANSWER_MS, silentDvm(name));
      dvm.send({ type: 'describe', detail: 'state' });
      if (order) dvm.send({ type: order });
    }, reject);
  });
  return { report, closed: new Promise((resolve) => (closed = resolve)) };
}

async function status({ name, json }: { name: string; json?: boolean }): Promise<void> {
  const report = await askDvm(name).report;
  if (!report) throw new UserError(`the DVM "${name}" has just stopped`);
  printAll(1, json ? `${JSON.stringify(report)}\n` : describeHead(report));
}

/** The socket closes when the DVM's process has exited, and that is after all of its daemons. */
async function stop({ name }: { name: string }): Promise<void> {
  const { report, closed } = askDvm(name, 'stop');
  const front = readProcess((await report)?.pid ?? 0);
  await closed;
  // Its front outlives it by a moment, until the shepherds have gone.
  while (front && !['T', undefined].includes(reread(front)?.state))
    await new Promise((resolve) => setTimeout(resolve, 1));
}

async function orteDvm(payloadDir: string, args: string[]): Promise<number> {
  if (args[0] === SERVE) return serve(payloadDir);
  const program = new Command('orte-dvm').description(
    'Keeps daemons running, so that `mpirun --dvm` starts jobs at once.',
  );
  const verb = (name: string, description: string): Command =>
    program.command(name).description(description).option('--name <name>', 'which DVM', checkName, 'default');
  addHostOptions(verb('start', 'Starts a daemon on each host, and returns once all are up.'))
    .option('--idle <time>', 'stop after this long without a job; 0 is never', '3600')
    .action((_, command: Command) => start(command, payloadDir));
  verb('status', "Shows the DVM's hosts and jobs.").option('--json', 'print JSON').action(status);
  let exitStatus = 0;
  const give = async (name: string, order: DvmOrder): Promise<void> => {
    exitStatus = await giveOrder(name, order, payloadDir);
  };
  for (const [word, description] of [
    ['add', 'Starts daemons on more hosts, and returns once they are up.'],
    ['remove', 'Gives hosts no new job, and ends their daemons once their jobs have ended.'],
  ] as const)
    verb(word, description)
      .argument('[hosts...]', 'as for -H: a,b:4,node[01-16]')
      .option('--hostfile <file>', 'take the hosts from a file')
      .action((hosts: string[], { name, hostfile }: { name: string; hostfile?: string }) =>
        give(name, { type: `${word} hosts`, hosts: readHosts(word, hosts, hostfile) }),
      );
  for (const [type, description] of [
    ['cancel', 'Ends jobs, as SIGTERM to their mpirun would.'],
    ['wait', 'Waits for jobs, and exits with the status of the first that failed.'],
  ] as const)
    verb(type, description)
      .argument('<ids...>', 'as mpirun --detach and orte-dvm status give them')
      .action((ids: string[], { name }: { name: string }) =>
        give(name, { type, ids: ids.map((id) => parseValue(integer(1, '', 1), "a job's id", id)) }),
      );
  verb('stop', 'Ends its jobs, and then its daemons.').action(stop);
  await program.parseAsync(args, { from: 'user' });
  return exitStatus;
}

export function main(payloadDir: string, args: string[]): void {
  runCommand('orte-dvm', () => orteDvm(payloadDir, args));
}
