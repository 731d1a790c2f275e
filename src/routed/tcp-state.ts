// Asks the kernel whether a host still acknowledges TCP. That tells a stopped peer from a lost one.

import { existsSync, readFileSync } from 'node:fs';
import { findTcpRows, TCP_TABLES } from '../core/tcp-table.ts';

/** Works for a connection that another process owns too, such as sshd's. */
export function isUnacknowledged(localPort: number, remotePort: number): boolean {
  return TCP_TABLES.filter((path) => existsSync(path))
    .flatMap((path) => findTcpRows(readFileSync(path, 'latin1'), localPort, remotePort))
    .some((row) => row.unacknowledged);
}
