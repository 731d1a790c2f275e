// orte-dvm: starts, describes and stops persistent daemons.

import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { Command } from 'commander';
import { parseValue, seconds } from '../core/params/param.ts';
import { plural } from '../core/plural.ts';
import { isUserError, UserError } from '../core/user-error.ts';
import { readStart } from './caller.ts';
import { printAll, runCommand } from './command.ts';
import { connectToDvm } from './control/client.ts';
import { openPeer, type HeadReport } from './control/protocol.ts';
import { describeHead } from './control/report-text.ts';
import { DvmServer, type DvmOptions } from './dvm-server.ts';
import { addHostOptions, readHostOptions } from './options/host-options.ts';
import { Screen } from './terminal/screen.ts';

/** How `start` runs the server, with a socket to itself on this descriptor. */
const [SERVE, STARTER_FD] = ['--serve', 3];
/** Left alone, V8's young generation grows to 48 MiB over many jobs. */
const SMALL_HEAP = '--max-semi-space-size=2';
const PROGRESS_MS = 1000;

type StartNews = { readonly waitingFor: string } | { readonly hosts: number } | { readonly error: string };

function checkName(name: string): string {
  if (!/^\w[\w.-]{0,31}$/.test(name))
    throw new UserError(
      `a DVM's name is up to 32 letters, digits, dots, dashes and underscores, not "${name}"`,
    );
  return name;
}

async function serve(payloadDir: string): Promise<number> {
  const start = readStart([]);
  process.title = 'orte-dvm';
  let received: (options: DvmOptions) => void;
  let starterGone: () => void = () => process.exit(1);
  const starter = openPeer<DvmOptions, StartNews>(new Socket({ fd: STARTER_FD }), {
    message: (options) => received(options),
    closed: () => starterGone(),
  });
  const server = new DvmServer(await new Promise((resolve) => (received = resolve)), payloadDir, start);
  // Ctrl-C on `orte-dvm start` must leave no DVM.
  starterGone = () => server.stop();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => server.stop());
  process.on('SIGUSR1', () => {});
  const progress = setInterval(() => starter.send({ waitingFor: server.waitingFor }), PROGRESS_MS);
  try {
    starter.send({ hosts: await server.whenUp() });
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

async function start(command: Command, payloadDir: string): Promise<void> {
  const { name, idle } = command.opts<{ name: string; idle: string }>();
  const { warnings, ...hostOptions } = readHostOptions(command, readStart([]));
  const options: DvmOptions = {
    name,
    idleSeconds: parseValue(seconds(0, ''), '--idle', idle),
    ...hostOptions,
  };
  const screen = new Screen(payloadDir, 'orte-dvm');
  for (const warning of warnings) screen.print('stderr', `orte-dvm: ${warning}\n`);
  const server = spawn(process.execPath, [SMALL_HEAP, `${payloadDir}/start.cjs`, 'orte-dvm', SERVE], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
  });
  let error = 'the DVM ended while it was starting';
  const hosts = await new Promise<number | undefined>((resolve) => {
    const peer = openPeer<StartNews, DvmOptions>(server.stdio[STARTER_FD] as Socket, {
      closed: () => resolve(undefined),
      message: (news) => {
        if ('waitingFor' in news) screen.showProgress(news.waitingFor);
        else if ('hosts' in news) resolve(news.hosts);
        else error = news.error;
      },
    });
    peer.send(options);
  });
  screen.print(
    'stdout',
    hosts === undefined ? '' : `DVM "${name}" is ready on ${plural(hosts, 'host')} (pid ${server.pid})\n`,
  );
  await screen.close();
  if (hosts === undefined) throw new UserError(error);
}

async function status({ name, json }: { name: string; json?: boolean }): Promise<void> {
  const report = await new Promise<HeadReport>((resolve, reject) => {
    connectToDvm(name, {
      message: (message) => message.type === 'report' && resolve(message.report),
      closed: () => reject(new UserError(`the DVM "${name}" has just stopped`)),
    }).then((dvm) => dvm.send({ type: 'describe', stacks: false }), reject);
  });
  await printAll(1, json ? `${JSON.stringify(report)}\n` : describeHead(report));
}

/** The socket closes when the DVM's process has exited, and that is after all of its daemons. */
function stop({ name }: { name: string }): Promise<void> {
  return new Promise((resolve, reject) => {
    connectToDvm(name, { message: () => {}, closed: resolve }).then(
      (dvm) => dvm.send({ type: 'stop' }),
      reject,
    );
  });
}

async function orteDvm(payloadDir: string, args: string[]): Promise<number> {
  if (args[0] === SERVE) return serve(payloadDir);
  const program = new Command('orte-dvm').description(
    'Keeps daemons running, so that `mpirun --dvm` starts jobs at once.',
  );
  const verb = (name: string, description: string): Command =>
    program.command(name).description(description).option('--name <name>', 'which DVM', checkName, 'default');
  addHostOptions(verb('start', 'Starts a daemon on each host, and returns once all are up.'))
    .option('--idle <seconds>', 'stop after this long without a job; 0 is never', '3600')
    .action((_, command: Command) => start(command, payloadDir));
  verb('status', "Shows the DVM's hosts and jobs.").option('--json', 'print JSON').action(status);
  verb('stop', 'Ends its jobs, and then its daemons.').action(stop);
  await program.parseAsync(args, { from: 'user' });
  return 0;
}

export function main(payloadDir: string, args: string[]): void {
  runCommand('orte-dvm', () => orteDvm(payloadDir, args));
}
