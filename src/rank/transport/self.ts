// A rank's link to itself.

import type { Endpoint, Link } from './transport.ts';

export function selfLink(endpoint: Endpoint): Link {
  return {
    transport: 'self',
    dataLimit: Infinity,
    eagerLimit: 64 * 1024,
    send(kind, word, bytes, start, length) {
      endpoint.frame(kind, word, bytes, start, length);
      return true;
    },
  };
}
