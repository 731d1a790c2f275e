// Asks the kernel whether a host still acknowledges TCP. That tells a stopped peer from a lost one.

import type { FarHost } from '../core/io.ts';
import { nodeClock } from '../core/node-clock.ts';
import { readTcpTable, type TcpTable } from '../core/tcp-table.ts';

/** When a switch fails, every link falls silent at once, and they all share one reading. */
const FRESH_MS = 250;

let latest: { readonly table: TcpTable; readonly readAt: number } | undefined;

/** Works for a connection that another process owns too, such as sshd's. */
export function farHostOf(localPort: number, remotePort: number): FarHost {
  try {
    if (!latest || nodeClock.now() - latest.readAt > FRESH_MS)
      latest = { table: readTcpTable(), readAt: nodeClock.now() };
  } catch {
    // We may be out of descriptors, which says nothing about the peer.
    return 'up';
  }
  const rows = latest.table.rowsOf(localPort, remotePort);
  return rows.some((row) => row.unacknowledged) ? 'unacknowledging' : 'up';
}
