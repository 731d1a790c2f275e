// PMIx events. Only the death of a process is ever announced, and only under ULFM.

import { valuesOf, type Ranges } from '../../core/ranges.ts';
import { worldOf } from '../../core/world.ts';
import type { PmiJob } from '../job.ts';
import { COMMANDS, Status } from './constants.ts';
import { field, frame, info, list, proc, status, u8, value } from './encode.ts';
import type { Request } from './request.ts';

/** PMIX_ERR_PROC_TERM_WO_SYNC. Open MPI 5 registers for it, and aborts at some of its kin. */
const PROC_DIED = -200;

export function registerEvents({ client, reader, reply }: Request): void {
  const codes = reader.list(() => reader.u32() | 0);
  if (codes.includes(PROC_DIED)) {
    client.job.listeners.set(client.proc, (message) => {
      if (client.isInitialized) client.connection.write(message);
    });
    client.report({ kind: 'listening' });
  }
  reply(Status.ok);
}

/** An event is a frame with tag 0, and gets no reply. */
export function announceDeaths(job: PmiJob, procs: Ranges): void {
  for (const dead of valuesOf(procs)) {
    const { name, firstProc } = worldOf(job.worlds, dead);
    const rank = dead - firstProc;
    const body = [
      field(u8(COMMANDS.indexOf('notify'))),
      status(PROC_DIED),
      field(proc(name, rank)),
      list([info('pmix.evproc', value.proc(name, rank))]),
    ];
    job.listeners.delete(dead);
    for (const write of job.listeners.values()) write(frame(0, body.join('')));
  }
}
