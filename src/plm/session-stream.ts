// The link to a running daemon. It closes only once the remote command has exited.

import type { ByteStream } from '../core/io.ts';
import { toByteStream } from '../routed/node-stream.ts';
import type { Session } from './session.ts';

export function toLink(session: Session): ByteStream {
  const stream = toByteStream(session.stdout, session.stdin, {
    release: () => session.stdin.end(),
    farHost: () => session.farHost(),
  });
  const close = (): void => {
    stream.close();
    session.release();
  };
  return {
    ...stream,
    open(events) {
      stream.open({ data: (bytes) => events.data(bytes), drain: () => events.drain(), closed() {} });
      void session.ended.then((ending) =>
        // Bytes that are already in the stream's buffer go first.
        setImmediate(() => {
          close();
          events.closed(ending + session.stderr.quoted());
        }),
      );
    },
    close,
  };
}
