// This host's established TCP connections, from /proc/net/tcp and /proc/net/tcp6.

import { existsSync, readFileSync } from 'node:fs';
import { obtain } from './keyed.ts';

export interface TcpRow {
  readonly uid: number;
  /** Data or window probes have been sent again, and nothing has come back. */
  readonly unacknowledged: boolean;
}

export interface TcpTable {
  /** Ports alone identify a connection but for a rare tie, so every match is returned. */
  rowsOf(localPort: number, remotePort: number): readonly TcpRow[];
}

const PATHS = ['/proc/net/tcp', '/proc/net/tcp6'];
const ESTABLISHED = '01';

const portOf = (address = ''): number => parseInt(address.slice(-4), 16);

export function readTcpTable(): TcpTable {
  const rows = new Map<string, TcpRow[]>();
  for (const path of PATHS.filter((each) => existsSync(each))) {
    for (const line of readFileSync(path, 'latin1').split('\n')) {
      const [, local, remote, state, , , retransmits = '', uid, probes] = line.trim().split(/\s+/);
      if (state !== ESTABLISHED) continue;
      const unacknowledged = parseInt(retransmits, 16) > 0 || Number(probes) > 0;
      obtain(rows, `${portOf(local)} ${portOf(remote)}`, () => []).push({ uid: Number(uid), unacknowledged });
    }
  }
  return { rowsOf: (localPort, remotePort) => rows.get(`${localPort} ${remotePort}`) ?? [] };
}
