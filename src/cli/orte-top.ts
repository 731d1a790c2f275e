// orte-top: shows what each rank of this user's jobs is using, live at a terminal and otherwise once.

import { isatty, ReadStream } from 'node:tty';
import { Command } from 'commander';
import { tellFront } from '../core/front.ts';
import { parseValue, seconds } from '../core/params/param.ts';
import { exit, printAll, runCommand } from './command.ts';
import type { HeadReport, JobReport } from './control/protocol.ts';
import { parsePid, Survey, type Findings } from './control/survey.ts';
import { terminalSize } from './terminal/descriptors.ts';
import { drawJob, type Room } from './top/view.ts';

/** For each job of a snapshot. */
const SNAPSHOT_LINES = 44;
const FEWEST_LINES = 14;
const [ENTER_SCREEN, LEAVE_SCREEN] = ['\x1b[?1049h\x1b[?25l', '\x1b[?25h\x1b[?1049l'];
const [HOME, ERASE_LINE, ERASE_BELOW] = ['\x1b[H', '\x1b[K', '\x1b[J'];

/** q, Ctrl-C and Ctrl-D. */
const QUIT_KEYS = [113, 3, 4];

interface Options {
  readonly json?: boolean;
  readonly once?: boolean;
  readonly all?: boolean;
  readonly interval: string;
}

function ownerOf({ pid, dvm, isDaemon }: HeadReport, { id }: JobReport): string {
  if (isDaemon) return "this host's part of a job";
  return dvm === undefined ? `mpirun ${pid}` : `job ${id} of DVM "${dvm}"`;
}

function draw({ reports, problems }: Findings, room: Room): string[] {
  const jobs = reports.flatMap((head) => head.jobs.map((job) => drawJob(job, ownerOf(head, job), room)));
  const lines = jobs.flatMap((job, index) => (index === 0 ? job : ['', ...job]));
  return [...problems, ...(jobs.length + problems.length === 0 ? ['no jobs are running'] : lines)];
}

function asJson({ reports }: Findings): string {
  const jobs = reports.flatMap(({ pid: headPid, dvm, jobs: own }) =>
    own.map(({ id, pid = dvm ? undefined : headPid, command, state, seconds, ranks = [] }) => ({
      dvm,
      id,
      pid,
      command,
      state,
      seconds,
      // A script finds every field in every rank.
      ranks: ranks.map((rank) => ({
        ...rank,
        pid: rank.pid ?? null,
        cpuPercent: rank.cpuPercent ?? null,
        rssBytes: rank.rssBytes ?? null,
        silentSeconds: rank.silentSeconds ?? null,
      })),
    })),
  );
  return `${JSON.stringify({ jobs })}\n`;
}

async function showLive(take: () => Promise<Findings>, intervalMs: number): Promise<never> {
  let findings = await take();
  const keys = isatty(0) ? new ReadStream(0).setRawMode(true) : undefined;
  const leave = (last = ''): never => {
    keys?.setRawMode(false);
    printAll(1, LEAVE_SCREEN + last);
    return exit(0);
  };
  const redraw = (): void => {
    const { rows, columns } = terminalSize() ?? { rows: 24, columns: 80 };
    const running = findings.reports.flatMap(({ jobs }) => jobs).filter(({ ranks }) => ranks).length;
    const lines = draw(findings, {
      lines: Math.max(FEWEST_LINES, Math.floor(rows / Math.max(1, running)) - 1),
      width: columns,
    });
    // A command may hold control characters, and a line that wrapped would scroll the screen.
    const shown = [...lines.slice(0, rows - 1), 'q quits'].map((line) =>
      line.replace(/\p{Cc}/gu, ' ').slice(0, columns - 1),
    );
    printAll(1, `${HOME}${shown.join(`${ERASE_LINE}\n`)}${ERASE_BELOW}`);
  };
  keys
    ?.on('data', (typed: Buffer) => {
      if (typed.some((key) => QUIT_KEYS.includes(key))) leave();
    })
    .on('error', () => leave());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, () => leave());
  for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
  process.on('SIGWINCH', redraw);
  tellFront('ready');
  printAll(1, ENTER_SCREEN);
  for (;;) {
    redraw();
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
    findings = await take().catch(() => leave('the job has ended\n'));
  }
}

async function orteTop(args: string[]): Promise<number> {
  const command = new Command('orte-top')
    .description(
      "Shows each rank's state, CPU, memory and time since its last output: live at a terminal, and otherwise once.",
    )
    .argument('[pid]', 'only the mpirun or DVM with this pid', parsePid)
    .option('--once', 'print one snapshot, even at a terminal')
    .option('--all', 'print one snapshot that lists every rank')
    .option('--json', 'print one snapshot as JSON')
    .option('--interval <time>', 'between two snapshots', '2s')
    .parse(args, { from: 'user' });
  const { json, once, all, interval } = command.opts<Options>();
  const intervalMs = parseValue(seconds(0, '', 0.2), '--interval', interval) * 1000;
  const [pid] = command.processedArgs as [number?];
  const survey = new Survey();
  const take = (): Promise<Findings> => survey.take({ detail: 'usage', pid });
  if (isatty(1) && !json && !once && !all) return showLive(take, intervalMs);

  const findings = await take();
  const room = { lines: all ? Infinity : SNAPSHOT_LINES, width: terminalSize()?.columns ?? Infinity };
  for (const problem of findings.problems) printAll(2, `orte-top: ${problem}\n`);
  printAll(1, json ? asJson(findings) : `${draw({ ...findings, problems: [] }, room).join('\n')}\n`);
  return findings.problems.length > 0 ? 1 : 0;
}

export function main(_payloadDir: string, args: string[]): void {
  runCommand('orte-top', () => orteTop(args));
}
