// The link to a running daemon. It closes only once the remote command has exited.

import type { ByteStream } from '../core/io.ts';
import { toByteStream } from '../routed/node-stream.ts';
import type { Channel } from './remote-shell.ts';

export function toLink(remote: Channel): ByteStream {
  const stream = toByteStream(remote.stdout, remote.stdin, {
    release: () => remote.stdin.end(),
    farHost: () => remote.farHost(),
  });
  const close = (): void => {
    stream.close();
    remote.release();
  };
  return {
    ...stream,
    open(events) {
      stream.open({ data: (bytes) => events.data(bytes), drain: () => events.drain(), closed() {} });
      void remote.ended.then((ending) =>
        // Bytes that are already in the stream's buffer go first.
        setImmediate(() => {
          close();
          events.closed(ending + remote.stderr.quoted());
        }),
      );
    },
    close,
  };
}
