// How much memory a rank may lock, and how much it has locked.

import { constants } from 'node:os';
import { errorText } from '../../system.ts';
import { verbs } from './addon.ts';

export const inKib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;

/** A process's registrations all count against one limit. */
export class LockedMemory {
  readonly limit = verbs.raiseMemlock();
  inPools = 0;
  offered = 0;

  explain(result: number, size: number): string {
    const cause = `could not register ${inKib(size)}: ${errorText(result)}`;
    if (this.limit === Infinity || ![constants.errno.ENOMEM, constants.errno.EPERM].includes(-result))
      return cause;
    const need = 'a rank needs about 1024 KiB for each device and 72 KiB for each peer';
    return `${cause}\nthe hard memlock limit (ulimit -H -l) is ${inKib(this.limit)}, and ${need}\nraise it in /etc/security/limits.conf, or with LimitMEMLOCK for the sshd or slurmd that starts ranks`;
  }
}
