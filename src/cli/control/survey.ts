// Asks all of this user's mpiruns and DVMs on this host about their jobs, for orte-ps and orte-top.

import { setTimeout as sleep } from 'node:timers/promises';
import { integer, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import { askForReport } from './client.ts';
import { findControlSockets } from './find-sockets.ts';
import { LocalJobs } from './local-jobs.ts';
import { CONTROL_DELAY_MS, type HeadReport, type Question } from './protocol.ts';

export interface Findings {
  readonly reports: HeadReport[];
  /** A line for each mpirun or DVM that did not answer. */
  readonly problems: string[];
}

export const parsePid = (text: string): number => parseValue(integer(1, '', 1), 'the pid', text);

export class Survey {
  private readonly localJobs = new LocalJobs();

  async take(question: Question): Promise<Findings> {
    const { pid } = question;
    const asked = new Map<string, Promise<HeadReport | string | undefined>>();
    const askNewSockets = async (): Promise<void> => {
      for (const socket of await findControlSockets(
        (found) => !pid || found.pid === pid || found.dvm !== undefined,
      )) {
        if (asked.has(socket.path)) continue;
        const problem = `pid ${socket.pid} does not answer; it may be stopped`;
        asked.set(
          socket.path,
          askForReport(socket.path, question).then((answer) =>
            answer === 'silent' ? problem : answer === 'gone' ? undefined : answer,
          ),
        );
      }
    };
    await askNewSockets();
    // A job that was started just before us is about to open its socket.
    await sleep(Math.max(0, CONTROL_DELAY_MS - process.uptime() * 1000));
    await askNewSockets();
    const answers = await Promise.all(asked.values());
    const heads = answers
      .filter((answer) => typeof answer === 'object')
      .filter((head) => !pid || head.pid === pid || head.jobs.length > 0);
    const problems = answers.filter((answer) => typeof answer === 'string');
    if (pid && heads.length + problems.length === 0)
      throw new UserError(`no mpirun or DVM of yours on this host has pid ${pid}`);
    const known = new Set(heads.flatMap(({ jobs }) => jobs.map(({ marker }) => marker)));
    const others = pid ? [] : await this.localJobs.describe(question.detail, known);
    return { reports: [...heads, ...others].sort((a, b) => a.pid - b.pid), problems };
  }
}
