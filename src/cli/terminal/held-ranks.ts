// What becomes of ranks that wait in MPI_Init: the user is told how to attach, or mpirun-mpir is sent their table.

import { Socket } from 'node:net';
import { bytesOf, toByteText } from '../../core/byte-text.ts';
import { firstFew, plural } from '../../core/phrases.ts';
import type { RankStatus } from '../../core/proc-status.ts';
import { formatReport } from '../../hnp/report.ts';

const RANKS_LISTED = 16;

export function describeHeld(ranks: readonly RankStatus[], owner: number | string): string {
  const held = ranks.filter(({ state }) => state === 'held').length;
  const others = held < ranks.length ? `; the other ${ranks.length - held} will be when they call it` : '';
  return formatReport([
    `${plural(held, 'rank is', 'ranks are')} held in MPI_Init${others}`,
    ...firstFew(
      ranks.map(({ rank, host, pid, programPid = pid }) => `rank ${rank}: ${host}, pid ${programPid}`),
      RANKS_LISTED,
    ),
    `attach with \`gdb -p PID\` on a rank's host, and then let them go on with \`orte-ps --release ${owner}\``,
  ]);
}

/** Our side of native/mpir/starter.c. */
export class MpirLink {
  private readonly socket: Socket;

  /** `release` is called each time that the debugger has seen a table. */
  constructor(fd: number, release: () => void) {
    this.socket = new Socket({ fd }).on('data', release).on('error', release);
  }

  /** The count, and then each rank's host, program and pid. Each ends with a NUL. */
  send(ranks: readonly RankStatus[]): void {
    const fields = ranks.flatMap(({ host, program = '', pid = 0, programPid = pid }) => [
      toByteText(host),
      toByteText(program),
      programPid,
    ]);
    this.socket.write(bytesOf(`${[ranks.length, ...fields].join('\0')}\0`));
  }
}
