// A job's account for --report-file and for --stats.

import type { Account, RankRecord } from '../../core/account.ts';
import { formatBytes, formatSeconds, spreadOf } from '../../core/figures.ts';
import { nameRanks } from '../../core/phrases.ts';
import { span } from '../../core/ranges.ts';
import type { Outcome } from '../../hnp/client-protocol.ts';
import { formatReport } from '../../hnp/report.ts';

const REPORT_VERSION = 1;

/** One line. A job that a DVM refused, or that was lost with it, has no account. */
export function accountAsJson({ status, report, account }: Outcome): string {
  const message = report.replace(/^mpirun: /, '').trimEnd();
  const cause = account?.cause ?? (status === 0 ? null : { kind: account ? 'io' : 'refused', message });
  return `${JSON.stringify({ version: REPORT_VERSION, status, seconds: null, attempts: [], ranks: [], ...account, cause })}\n`;
}

const nameRank = ({ job, rank, host }: RankRecord): string =>
  `${nameRanks(span(rank, 1), job - 1)} on ${host}`;

export function describeStats({ seconds, ranks }: Account): string {
  const cpu = spreadOf(ranks, ({ cpuSeconds }) => cpuSeconds);
  const memory = spreadOf(ranks, ({ maxRssBytes }) => maxRssBytes);
  const lines = [
    `launch ${formatSeconds(seconds.launch)}, run ${formatSeconds(seconds.run)}, teardown ${formatSeconds(seconds.teardown)}`,
    cpu &&
      `CPU time: ${formatSeconds(cpu.total)} in all; median ${formatSeconds(cpu.median)}, most ${formatSeconds(cpu.most)} (${nameRank(cpu.top)})`,
    memory &&
      `peak memory: median ${formatBytes(memory.median)}, most ${formatBytes(memory.most)} (${nameRank(memory.top)})`,
  ];
  return formatReport(lines.filter((line) => line !== undefined));
}
