// For tests and benchmarks of hosts that have no Node.js and share no cache.

import { existsSync } from 'node:fs';

/** Where a host of the test cluster could find one. */
export const NODE_PATHS = new Set(
  [process.execPath, '/usr/bin/node', '/usr/local/bin/node'].filter(existsSync),
);

/** A line for .bashrc that gives each host a cache of its own below `directory`. */
export const ownCaches = (directory) => `export XDG_CACHE_HOME=${directory}/$HOSTNAME\n`;

/** The result of `work`, and the bytes that the head put on the network meanwhile. */
export async function sendingFromHead(cluster, work) {
  const count = async () =>
    Number((await cluster.run('head', ['awk', '/eth0:/ { print $10 }', '/proc/net/dev'])).stdout);
  const before = await count();
  const result = await work();
  return { result, bytes: (await count()) - before };
}
