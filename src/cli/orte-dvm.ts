// orte-dvm: starts, describes, changes and stops persistent daemons.

import { Command } from 'commander';
import { toByteText } from '../core/byte-text.ts';
import { integer, parseValue } from '../core/params/param.ts';
import { UserError } from '../core/user-error.ts';
import { readProcess, reread } from '../odls/processes.ts';
import { readHostfile } from '../rmaps/hosts/hostfile.ts';
import { parseHostOption } from '../rmaps/hosts/mention.ts';
import { narrow } from '../rmaps/hosts/narrow.ts';
import type { HostList } from '../rmaps/request.ts';
import { readCaller } from './caller.ts';
import { printAll, runCommand } from './command.ts';
import { ANSWER_MS, connectToDvm, giveOrder, silentDvm } from './control/client.ts';
import type { DvmOrder, FromHead, HeadReport, PeerEvents } from './control/protocol.ts';
import { describeHead } from './control/report-text.ts';
import { SERVE, serve, start } from './dvm/start.ts';
import { addHostOptions } from './options/host-options.ts';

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
  return narrow(readHostfile(readCaller([]).cwd, toByteText(hostfile)));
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
