// A PMIx client's first message: who it is, and which encoding it speaks.

import { defined } from '../../core/assert.ts';
import { bytesOf, type ByteText } from '../../core/byte-text.ts';
import type { Connection, Protocol } from '../connection.ts';
import { excerpt, ProtocolError } from '../limits.ts';
import { HEADER_BYTES, Status } from './constants.ts';
import { u32 } from './encode.ts';
import { pmixProtocol } from './protocol.ts';
import { Reader } from './reader.ts';

const MAX_HANDSHAKE_BYTES = 65_536;
const PLAIN_CLIENT = 0;
const UNDESCRIBED_BUFFERS = 1;

/** This one header is in the host's byte order. */
function measure(input: ByteText): number {
  if (input.length < HEADER_BYTES) return HEADER_BYTES;
  const length = defined(new Uint32Array(Uint8Array.from(bytesOf(input.slice(8, 12))).buffer)[0]);
  if (length > MAX_HANDSHAKE_BYTES) throw new ProtocolError(`a handshake of ${length} bytes`);
  return HEADER_BYTES + length;
}

export function pmixHandshake(connection: Connection): Protocol {
  function refuse(reason: string): void {
    connection.write(u32(Status.notSupported));
    connection.fail(reason);
  }

  function handle(message: ByteText): void {
    const reader = new Reader(message.slice(HEADER_BYTES));
    // The credential is the client's own word. The daemon has asked the kernel who owns the socket.
    reader.terminated();
    reader.take(reader.u32());
    if (reader.u8() !== PLAIN_CLIENT) return refuse('came from a PMIx tool, which is not supported');
    const proc = connection.job.localProc(reader.terminated(), reader.u32());
    if (proc === undefined) return refuse("named no process of this host's");
    const client = connection.identify(proc);

    const version = excerpt(reader.terminated());
    const encoding = reader.atEnd ? 'v20' : reader.terminated();
    if (encoding !== 'v3' || reader.u8() !== UNDESCRIBED_BUFFERS)
      return refuse(
        `uses PMIx ${version} with encoding ${excerpt(encoding)}, which this launcher cannot speak; ` +
          'it serves PMIx 3 to 6 (Open MPI 4.0 and later)',
      );
    client.trace?.(5, `connected with PMIx ${version}`);
    connection.protocol = pmixProtocol(client, version.slice(1, -1).split('.').map(parseFloat));
    connection.write(u32(Status.ok) + u32(0));
  }

  return { name: 'PMIx', measure, handle };
}
