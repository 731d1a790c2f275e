// orte-ps: says where this user's running jobs stand, and who waits for whom.

import { Command } from 'commander';
import { printAll, runCommand } from './command.ts';
import { describeHead } from './control/report-text.ts';
import { parsePid, Survey } from './control/survey.ts';

async function ortePs(args: string[]): Promise<number> {
  const command = new Command('orte-ps')
    .description(
      'Shows your jobs that were started on this host and where they wait, and the ranks that run here.',
    )
    .argument('[pid]', 'only the mpirun or DVM with this pid', parsePid)
    .option('--json', 'print JSON, with the pid and state of every rank')
    .option('--get-stack-traces', "add the ranks' stacks, read with py-spy or gdb")
    .option('--release', 'let the ranks go on that --stop-in-init holds')
    .parse(args, { from: 'user' });
  const { json, getStackTraces, release } =
    command.opts<Partial<Record<'json' | 'getStackTraces' | 'release', boolean>>>();
  const [pid] = command.processedArgs as [number?];
  const { reports, problems } = await new Survey().take({
    detail: getStackTraces ? 'stacks' : 'state',
    pid,
    release,
  });

  for (const problem of problems) printAll(2, `orte-ps: ${problem}\n`);
  const none = problems.length > 0 ? '' : 'no jobs are running\n';
  printAll(1, json ? `${JSON.stringify(reports)}\n` : reports.map(describeHead).join('') || none);
  return problems.length > 0 ? 1 : 0;
}

export function main(_payloadDir: string, args: string[]): void {
  runCommand('orte-ps', () => ortePs(args));
}
