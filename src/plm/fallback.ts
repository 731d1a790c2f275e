// Tries a second way of reaching each host that the first way could not reach.

import type { HostAddress } from '../core/host.ts';
import { LaunchFailure } from './failure.ts';
import type { HostTry } from './host-try.ts';
import type { Transport } from './remote-shell.ts';

export function withFallback(
  first: Transport,
  second: Transport,
  fellBack?: (host: HostAddress, reason: string, hostTry: HostTry) => void,
): Transport {
  const passedOn = new Set<string>();
  return {
    async open(host, hostTry) {
      if (passedOn.has(host.name)) return second.open(host, hostTry);
      const passOn = (reason: string): LaunchFailure => {
        passedOn.add(host.name);
        fellBack?.(host, reason, hostTry);
        return new LaunchFailure('wrong-guess', reason);
      };
      try {
        const reached = await first.open(host, hostTry);
        return reached !== 'this-host' && 'diagnose' in reached ? { ...reached, diagnose: passOn } : reached;
      } catch (error) {
        // After a wrong guess, the first way has another of its own to try.
        const hasFailed = error instanceof LaunchFailure && error.kind !== 'wrong-guess';
        throw hasFailed ? passOn(error.reason) : error;
      }
    },
  };
}
