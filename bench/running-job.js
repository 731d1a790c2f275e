// Takes a figure from a job that has started and is at rest.

import { execFileSync } from 'node:child_process';
import { wrapped } from './compare.js';

export const SLEEPER = ['sh', '-c', 'echo up; exec sleep 60'];

/** Starts the job, waits until `ranks` have written a line, runs `measure`, and prints the figure that it prints. */
export function whileRunning(cluster, argv, ranks, measure) {
  const script = `set -m; out=$(mktemp); "$@" >$out 2>/dev/null </dev/null & job=$!
    until [ $(wc -l <$out) -ge ${ranks} ]; do sleep 0.05; done; sleep 0.5; ${measure}; rm $out`;
  return async () => {
    const [command, ...args] = wrapped(argv, script);
    const figure = Number(
      execFileSync(command, args, {
        encoding: 'utf8',
        timeout: 120_000,
        stdio: ['ignore', 'pipe', 'ignore'],
      }),
    );
    await cluster.becomesClean(5000).catch(() => {});
    return figure;
  };
}
