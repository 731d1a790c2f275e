// A real HNP in this process, as mpirun and orte-dvm each start one.

import type { HostAddress } from '../core/host.ts';
import { MAX_HOSTS } from '../core/limits.ts';
import { PLM_PARAMS, type PlmParams } from '../core/params/plm.ts';
import { randomHex } from '../core/random.ts';
import type { TraceLevels } from '../core/trace.ts';
import { isPlainlyHere } from '../hnp/daemon-table.ts';
import { Hnp, type HnpOptions, type HnpDependencies } from '../hnp/hnp.ts';
import type { JobRequest } from '../hnp/request.ts';
import { loginEnvironment } from '../odls/forwarding.ts';
import { nodeDependencies } from '../orted/node-daemon.ts';
import { usesTree } from '../plm/choice.ts';
import { defaultRadix } from '../routed/radix.ts';
import type { Caller } from './options/parse.ts';

export interface HeadNodeOptions {
  readonly payloadDir: string;
  readonly caller: Caller;
  readonly hosts: readonly HostAddress[];
  readonly params: JobRequest['params'];
  readonly levels: TraceLevels;
  readonly findsDevices?: boolean;
  readonly persistent?: HnpOptions['persistent'];
}

export class HeadNode {
  readonly hnp: Hnp;
  readonly deps: HnpDependencies;

  constructor({ payloadDir, caller, hosts, params, levels, findsDevices, persistent }: HeadNodeOptions) {
    this.deps = { ...nodeDependencies(payloadDir, loginEnvironment(caller.environment)), randomHex };
    const plm = Object.fromEntries(
      Object.entries(params).filter(([name]) => name in PLM_PARAMS),
    ) as PlmParams;
    const settings = {
      family: process.pid & 0xffff,
      levels,
      plm,
      deadAfterMs: params.routed_dead_after * 1000,
      persistent: persistent !== undefined,
      // Any later job may ask.
      findsDevices: findsDevices || persistent !== undefined,
    };
    const daemons = hosts.filter((host) => !isPlainlyHere(host, this.deps.host.facts.hostname)).length;
    const radix = usesTree(params, process.env) ? params.routed_radix || defaultRadix(daemons) : MAX_HOSTS;
    this.hnp = new Hnp(this.deps, { hosts, radix, settings, persistent });
  }

  /** Resolves once the daemons have gone. */
  shutDown(): Promise<void> {
    return new Promise((resolve) => this.hnp.halt(resolve));
  }
}
