// orte-clean: removes what dead jobs left, on this host or on others.

import { Command } from 'commander';
import { readCaller } from '../src/cli/caller.ts';
import { printAll, runCommand } from '../src/cli/command.ts';
import { addHostOptions, readHostOptions } from '../src/cli/options/host-options.ts';
import { parseEnvironment } from '../src/core/byte-text.ts';
import type { CleanResult } from '../src/core/cleaning.ts';
import { plural } from '../src/core/phrases.ts';
import { hostsOf } from '../src/rmaps/index.ts';
import { cleanHost } from '../src/orted/clean-host.ts';
import { cleanHosts } from './clean-hosts.ts';

interface Flags {
  readonly verbose?: boolean;
  readonly debug?: boolean;
  readonly dryRun?: boolean;
}

function describe(
  { files, processes, removed, spared }: CleanResult,
  { verbose, debug, dryRun }: Flags,
): string[] {
  const verb = dryRun ? 'would remove' : 'removed';
  const detailed = verbose || debug || dryRun;
  const total = `${verb} what dead jobs left: ${plural(processes, 'process', 'processes')}, ${plural(files, 'path')}`;
  return [
    ...(debug ? spared.map((line) => `left alone ${line}`) : []),
    ...(detailed ? removed.map((line) => `${verb} ${line}`) : []),
    ...(files > 0 ? [total] : detailed ? ['no dead job has left anything'] : []),
  ];
}

async function orteClean(payloadDir: string, args: string[]): Promise<number> {
  const command = new Command('orte-clean')
    .description(
      "Removes your dead jobs' processes, session files and shared memory, and old cached daemons.",
    )
    .option('-v, --verbose', 'say what is removed')
    .option('-d, --debug', 'also say what is left alone, and why')
    .option('--dry-run', 'only say what would be removed');
  addHostOptions(command).parse(args, { from: 'user' });
  const flags = command.opts<Flags>();
  const request = { dryRun: flags.dryRun ?? false };
  const caller = readCaller(args);
  const environment = parseEnvironment(caller.environment);
  const { placement, params } = readHostOptions(command, caller);
  const cleanHere = (): Promise<CleanResult> => cleanHost(payloadDir, request);
  const results = placement.lists.every((list) => list.implicit)
    ? [{ label: '', result: cleanHere() }]
    : cleanHosts({ payloadDir, environment, params, request, cleanHere }, hostsOf(placement));

  let status = 0;
  for (const { label, result } of results) {
    const outcome = await result;
    for (const line of describe(outcome, flags)) printAll(1, `${label}${line}\n`);
    for (const line of outcome.problems) printAll(2, `orte-clean: ${label}${line}\n`);
    if (outcome.problems.length > 0) status = 1;
  }
  return status;
}

export function main(payloadDir: string, args: string[]): void {
  runCommand('orte-clean', () => orteClean(payloadDir, args));
}
