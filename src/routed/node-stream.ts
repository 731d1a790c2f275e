// Adapts Node's streams to the ByteStream that links run on.

import type { Readable, Writable } from 'node:stream';
import type { ByteStream, FarHost } from '../core/io.ts';

export interface Carrier {
  /** Frees the connection or process behind the streams. Called once. */
  release?(): void;
  farHost?(): FarHost;
}

/** `input` may be paused, with bytes put back by `unshift`. */
export function toByteStream(input: Readable, output: Writable, carrier: Carrier = {}): ByteStream {
  let closed: ((reason: string) => void) | undefined;
  let ending: string | undefined;

  const end = (error?: Error): void => {
    if (ending !== undefined) return;
    ending = error?.message ?? 'the connection closed';
    if (carrier.release) carrier.release();
    else for (const stream of [input, output]) stream.destroy();
    closed?.(ending);
  };
  input.on('error', end).on('end', end);
  input.on('close', () => end());
  // What the far end wrote before it stopped reading must still arrive, so only the input ends the stream.
  output.on('error', () => {});

  return {
    open(events) {
      if (ending !== undefined) return events.closed(ending);
      closed = (reason) => events.closed(reason);
      output.on('drain', () => events.drain());
      input
        .on('data', (bytes: Buffer) => {
          if (ending === undefined) events.data(bytes);
        })
        .resume();
    },
    write: (bytes) => ending !== undefined || output.write(bytes),
    close: () => end(),
    farHost: () => carrier.farHost?.() ?? 'up',
  };
}
