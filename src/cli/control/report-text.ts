// A running mpirun's or DVM's account of itself, in words.

import { foldHosts } from '../../core/hostlist.ts';
import { clip, plural } from '../../core/phrases.ts';
import { describeStatus } from '../../hnp/status-report.ts';
import type { JobStatus } from '../../hnp/status.ts';
import type { HeadReport, JobReport } from './protocol.ts';

const COMMAND_WIDTH = 100;

function describeJob(job: JobReport): string[] {
  const command = job.command.replace(/\s+/g, ' ').slice(0, COMMAND_WIDTH);
  if (!job.ranks) return [`${command}: ${job.state}, waiting for ${job.waitingFor}`];
  return [
    `${command}: ${job.state}, ${plural(job.ranks.length, 'rank')}`,
    ...describeStatus(job as JobStatus).map((line) => `  ${line}`),
  ];
}

export function describeHead({ pid, seconds, dvm, log, hosts, jobs }: HeadReport): string {
  const hostLines = [...new Set(hosts.map(({ state }) => state))].map((state) => {
    const names = hosts.filter((host) => host.state === state).map(({ name }) => name);
    return `${plural(names.length, 'host')} ${state}: ${clip(foldHosts(names))}`;
  });
  const title = `${dvm === undefined ? 'mpirun' : `DVM "${dvm}"`}, pid ${pid}, started ${seconds} s ago`;
  const logLines = log === undefined ? [] : [`log: ${log}`];
  const jobLines = jobs.length > 0 ? jobs.flatMap(describeJob) : ['no jobs'];
  return `${[title, ...logLines, ...hostLines, ...jobLines].join('\n  ')}\n`;
}
