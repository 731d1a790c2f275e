// A running mpirun's or DVM's account of itself, in words.

import { formatSeconds } from '../../core/figures.ts';
import { foldHosts } from '../../core/hostlist.ts';
import { groupBy } from '../../core/keyed.ts';
import { clip, nameRanks, plural } from '../../core/phrases.ts';
import { span } from '../../core/ranges.ts';
import { describeStatus } from '../../hnp/status-report.ts';
import type { JobStatus } from '../../hnp/status.ts';
import type { HeadReport, JobReport } from './protocol.ts';

const COMMAND_WIDTH = 100;

export const shorten = (command: string): string => command.replace(/\s+/g, ' ').slice(0, COMMAND_WIDTH);

function describeJob(job: JobReport): string[] {
  const { id, pid, output, seconds, state } = job;
  const title = `${id === undefined ? '' : `job ${id}: `}${shorten(job.command)}: ${state}`;
  const owner = output === undefined ? `mpirun pid ${pid}` : `detached, with its output in ${output}`;
  const details = id === undefined ? [] : [`submitted ${formatSeconds(seconds)} ago; ${owner}`];
  if (!job.ranks) return [`${title}, waiting for ${job.waitingFor}`, ...details.map((line) => `  ${line}`)];
  return [
    `${title}, ${plural(job.ranks.length, 'rank')} on ${clip(foldHosts(job.hosts))}`,
    ...[...details, ...describeStatus(job as JobStatus)].map((line) => `  ${line}`),
  ];
}

function describeHosts(hosts: HeadReport['hosts']): string[] {
  return [...groupBy(hosts, ({ state }) => state)].map(([state, alike]) => {
    const free = alike.reduce((sum, { freeSlots = NaN }) => sum + freeSlots, 0);
    const reason = alike[0]?.reason?.split('\n')[0];
    const remark = state === 'up' && free >= 0 ? plural(free, 'free slot') : reason;
    return `${plural(alike.length, 'host')} ${state}: ${clip(foldHosts(alike.map(({ name }) => name)))}${remark ? ` (${remark})` : ''}`;
  });
}

/** For a job whose mpirun is on another host, of which only this host's ranks are known. */
function describeLocalRanks({ pid, seconds, hosts: [host], jobs: [job] }: HeadReport): string {
  const ranks = (job?.ranks ?? []).flatMap((rank) => [
    `${nameRanks(span(rank.rank, 1), rank.world)}: pid ${rank.pid}, ${rank.state}`,
    ...(rank.stack?.split('\n') ?? []).map((frame) => `  ${frame}`),
  ]);
  const title = `ranks on ${host?.name} of a job from another host, under daemon pid ${pid}, started ${formatSeconds(seconds)} ago`;
  return `${[title, shorten(job?.command ?? ''), ...ranks].join('\n  ')}\n`;
}

export function describeHead(report: HeadReport): string {
  const { pid, seconds, dvm, log, hosts, jobs, recent = [] } = report;
  if (report.isDaemon) return describeLocalRanks(report);
  const title = `${dvm === undefined ? 'mpirun' : `DVM "${dvm}"`}, pid ${pid}, started ${formatSeconds(seconds)} ago`;
  const logLines = log === undefined ? [] : [`log: ${log}`];
  const jobLines = jobs.length > 0 ? jobs.flatMap(describeJob) : ['no jobs'];
  const endedLines = recent.map(
    (job) =>
      `job ${job.id}: ${shorten(job.command)}: ended with status ${job.status} after ${formatSeconds(job.seconds)}`,
  );
  return `${[title, ...logLines, ...describeHosts(hosts), ...jobLines, ...endedLines].join('\n  ')}\n`;
}
