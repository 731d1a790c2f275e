// The entry point of mpirun and mpiexec.

import { writeFileSync } from 'node:fs';
import { defined } from '../core/assert.ts';
import { bytesOf, readable, type ByteText } from '../core/byte-text.ts';
import { mayBlock, tellFront } from '../core/front.ts';
import type { StreamName } from '../core/output.ts';
import { systemReason } from '../core/system-error.ts';
import { UserError } from '../core/user-error.ts';
import { BROKEN_LINKS, CHECK_LINKS, type Command } from '../core/world.ts';
import type { JobRequest } from '../hnp/request.ts';
import type { Outcome } from '../hnp/client-protocol.ts';
import { checkWritable } from '../iof/present/file-writer.ts';
import { createLogDirectory } from '../iof/present/log-files.ts';
import { sizeThreadPool } from '../orted/node-daemon.ts';
import { readBuild } from '../plm/build.ts';
import { asksForDevices } from '../hnp/job-devices.ts';
import { hostsOf } from '../rmaps/index.ts';
import { showAssumedMap } from './assumed-hosts.ts';
import { readCaller } from './caller.ts';
import { runCommand } from './command.ts';
import { connectToDvm, giveOrder } from './control/client.ts';
import { ControlServer } from './control/server.ts';
import { CONTROL_DELAY_MS } from './control/protocol.ts';
import { HeadNode } from './head-node.ts';
import { readCommandLine, scanMpirun, type Caller, type JobInvocation } from './options/parse.ts';
import { findLibrary } from './program-library.ts';
import { JobClient } from './terminal/job-client.ts';
import { Screen } from './terminal/screen.ts';

const TITLE_LENGTH = 500;

function requestOf({ request: asked, checkLinks }: JobInvocation): JobRequest {
  const request = { ...asked, elapsedMs: process.uptime() * 1000 };
  if (!checkLinks) return request;
  const commands = request.commands.map((command): Command => ({
    ...command,
    argv: [CHECK_LINKS],
    cwd: '/',
    cwdRule: 'given',
  }));
  return { ...request, commands, preload: [] };
}

async function runCold(
  invocation: JobInvocation,
  client: JobClient,
  payloadDir: string,
  caller: Caller,
): Promise<Outcome> {
  const request = requestOf(invocation);
  const { levels } = invocation.tracing;
  const head = new HeadNode({
    payloadDir,
    caller,
    hosts: hostsOf(request.placement),
    // A lost daemon would take the ranks of the daemons below it.
    params: request.survivesLosses ? { ...request.params, plm_rsh_no_tree_spawn: true } : request.params,
    levels,
    findsDevices: asksForDevices(request),
  });
  const job = head.hnp.submit(request, levels, (event) => client.handle(event));
  client.command = (command) => job.command(command);
  let control: ControlServer | undefined;
  const opening = setTimeout(() => (control = new ControlServer(head)), CONTROL_DELAY_MS);
  const outcome = await client.outcome;
  clearTimeout(opening);
  await Promise.all([control?.close(), head.shutDown()]);
  return outcome;
}

async function runOnDvm(invocation: JobInvocation, client: JobClient, payloadDir: string): Promise<Outcome> {
  const name = defined(invocation.dvm);
  const report = `mpirun: lost the DVM "${name}", and the job with it\n`;
  const dvm = connectToDvm(name, {
    message(message) {
      if (message.type !== 'report' && message.type !== 'greeting') client.handle(message);
    },
    closed: () => client.handle({ type: 'finished', status: 1, report }),
  });
  // Ahead of any signal that arrives while we connect.
  const submitted = dvm.then((peer) => {
    const { levels } = invocation.tracing;
    peer.send({ type: 'submit', build: readBuild(payloadDir).id, request: requestOf(invocation), levels });
    return peer;
  });
  client.command = (command) =>
    void submitted.then(
      (peer) => peer.send(command),
      () => {},
    );
  await submitted;
  return client.outcome;
}

async function detach(
  invocation: JobInvocation,
  directory: ByteText,
  payloadDir: string,
  screen: Screen,
): Promise<number> {
  const { dvm, request, output, tracing, quiet, reportFiles } = invocation;
  const order = {
    type: 'submit detached',
    terms: { request, output, tracing, quiet, reportFiles },
    directory,
  } as const;
  await screen.drain();
  return giveOrder(defined(dvm), order, payloadDir);
}

async function printOnly(screen: Screen, texts: [StreamName, string][]): Promise<number> {
  for (const [stream, text] of texts) screen.print(stream, text);
  return (await screen.drain()) ? 0 : 1;
}

function reportPid(where: ByteText, { pid }: Caller, screen: Screen): void {
  if (where === '-' || where === '+') return screen.print(where === '-' ? 'stdout' : 'stderr', `${pid}\n`);
  try {
    mayBlock(readable(where), () => writeFileSync(bytesOf(where), `${pid}\n`));
  } catch (error) {
    throw new UserError(`--report-pid cannot write ${readable(where)}: ${systemReason(error)}`);
  }
}

/** An earlier run's report must not pass for this one's. */
function prepareFiles({ output, reportFiles }: JobInvocation): void {
  createLogDirectory(output);
  for (const file of reportFiles) checkWritable(file, (path) => writeFileSync(path, ''));
}

/** For ps, which every user can read. It has no option's value, since that of -x may be a secret. */
function titleOf({ commands, placement }: JobRequest): string {
  const parts = commands.map(({ argv }, index) => {
    const size = placement.apps[index]?.size;
    return `${size ? `-np ${size} ` : ''}${readable(argv.join(' '))}`;
  });
  return `mpirun ${parts.join(' : ')}`.slice(0, TITLE_LENGTH);
}

async function mpirun(payloadDir: string, args: string[]): Promise<number> {
  const caller = readCaller(args);
  // The front is what users know as mpirun. This also takes the values of -x off our command line.
  process.title = 'orte-hnp';
  sizeThreadPool(false);
  const line = scanMpirun(args, caller);
  const screen = new Screen();
  if (line.kind === 'print') return printOnly(screen, [['stdout', line.text]]);
  const invocation = readCommandLine(line, caller, await findLibrary(line.program));
  if (invocation.reportPid !== undefined) reportPid(invocation.reportPid, caller, screen);
  if (!invocation.quiet)
    for (const warning of invocation.warnings) screen.print('stderr', `mpirun: ${warning}\n`);
  if (invocation.topology) return printOnly(screen, await showAssumedMap(invocation));

  if (!invocation.request.dryRun) prepareFiles(invocation);
  tellFront('title', titleOf(invocation.request));
  if (invocation.detachTo) return detach(invocation, invocation.detachTo, payloadDir, screen);

  const client = new JobClient(invocation, screen);
  const outcome = invocation.dvm
    ? await runOnDvm(invocation, client, payloadDir)
    : await runCold(invocation, client, payloadDir, caller);
  const isExplained = invocation.checkLinks && outcome.status === BROKEN_LINKS;
  return client.conclude(isExplained ? { status: 1, report: '' } : outcome);
}

export function main(payloadDir: string, args: string[]): void {
  runCommand('mpirun', () => mpirun(payloadDir, args));
}
