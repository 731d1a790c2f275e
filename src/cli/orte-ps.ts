// orte-ps: says where this user's running jobs stand, and who waits for whom.

import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { UserError } from '../core/user-error.ts';
import { printAll, runCommand } from './command.ts';
import { askForReport, findControlSockets } from './control/client.ts';
import { CONTROL_DELAY_MS } from './control/protocol.ts';
import { describeHead } from './control/report-text.ts';

async function ortePs(args: string[]): Promise<number> {
  const command = new Command('orte-ps')
    .description('Shows your running jobs that were started on this host, and where they wait.')
    .argument('[pid]', 'only the mpirun or DVM with this pid')
    .option('--json', 'print JSON, with the pid and state of every rank')
    .option('--get-stack-traces', "add the ranks' stacks, read with gdb")
    .parse(args, { from: 'user' });
  const { json, getStackTraces = false } = command.opts<{ json?: boolean; getStackTraces?: boolean }>();
  const [pid] = command.args;

  // A job that was started just before us is about to open its socket.
  await sleep(Math.max(0, CONTROL_DELAY_MS - process.uptime() * 1000));
  const sockets = await findControlSockets((socket) => !pid || `${socket.pid}` === pid);
  const answers = await Promise.all(sockets.map(({ path }) => askForReport(path, getStackTraces)));
  const reports = answers.filter((answer) => typeof answer === 'object').sort((a, b) => a.pid - b.pid);
  const silent = sockets.filter((_, index) => answers[index] === 'silent').map((socket) => socket.pid);
  if (pid && reports.length + silent.length === 0)
    throw new UserError(`no mpirun or DVM of yours on this host has pid ${pid}`);

  for (const stopped of silent) printAll(2, `orte-ps: pid ${stopped} does not answer; it may be stopped\n`);
  const none = silent.length > 0 ? '' : 'no jobs are running\n';
  printAll(1, json ? `${JSON.stringify(reports)}\n` : reports.map(describeHead).join('') || none);
  return silent.length > 0 ? 1 : 0;
}

export function main(_payloadDir: string, args: string[]): void {
  runCommand('orte-ps', () => ortePs(args));
}
