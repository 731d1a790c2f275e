// Reads one connection's row from the text of /proc/net/tcp and /proc/net/tcp6.

export interface TcpRow {
  readonly uid: number;
  /** Data or window probes have been sent again, and nothing has come back. */
  readonly unacknowledged: boolean;
}

export const TCP_TABLES = ['/proc/net/tcp', '/proc/net/tcp6'];

const ESTABLISHED = '01';

/** Ports alone identify a connection but for a rare tie, so every match is returned. */
export function findTcpRows(table: string, localPort: number, remotePort: number): TcpRow[] {
  const portOf = (address = ''): number => parseInt(address.slice(-4), 16);
  return table.split('\n').flatMap((line) => {
    const [, local, remote, state, , , retransmits = '', uid, probes] = line.trim().split(/\s+/);
    if (state !== ESTABLISHED || portOf(local) !== localPort || portOf(remote) !== remotePort) return [];
    return { uid: Number(uid), unacknowledged: parseInt(retransmits, 16) > 0 || Number(probes) > 0 };
  });
}
