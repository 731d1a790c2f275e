// A real HNP in this process, as mpirun, orte-dvm and orte-clean each start one.

import { closeSync, openSync, readSync } from 'node:fs';
import type { HostAddress } from '../core/host.ts';
import { MAX_HOSTS } from '../core/limits.ts';
import { PLM_PARAMS, type PlmParams } from '../core/params/plm.ts';
import type { TraceLevels } from '../core/trace.ts';
import { Hnp, type HnpOptions, type HnpSurroundings } from '../hnp/hnp.ts';
import type { JobRequest } from '../hnp/request.ts';
import { loginEnvironment } from '../odls/forwarding.ts';
import { startRootShepherd, type RootShepherd } from '../odls/root-shepherd.ts';
import { nodeSurroundings } from '../orted/node-daemon.ts';
import { usesTree } from '../plm/choice.ts';
import { ownAddresses } from '../routed/own-addresses.ts';
import type { Start } from './caller.ts';

export interface HeadNodeOptions {
  readonly payloadDir: string;
  readonly start: Start;
  readonly hosts: readonly HostAddress[];
  readonly params: JobRequest['params'];
  readonly levels: TraceLevels;
  readonly persistent?: HnpOptions['persistent'];
}

/** node:crypto takes milliseconds to load. */
function randomHex(count: number): string {
  const bytes = Buffer.alloc(count);
  const fd = openSync('/dev/urandom', 'r');
  readSync(fd, bytes);
  closeSync(fd);
  return bytes.toString('hex');
}

export class HeadNode {
  readonly hnp: Hnp;
  readonly around: HnpSurroundings;
  private root?: RootShepherd;

  constructor({ payloadDir, start, hosts, params, levels, persistent }: HeadNodeOptions) {
    const rootShepherd = (): Promise<string> => {
      if (!this.root?.alive) this.root = startRootShepherd(payloadDir, start.descriptorLimit);
      return this.root.address;
    };
    this.around = {
      ...nodeSurroundings(payloadDir, loginEnvironment(start.environment), rootShepherd),
      randomHex,
      ownAddresses,
    };
    const plm = Object.fromEntries(
      Object.entries(params).filter(([name]) => name in PLM_PARAMS),
    ) as PlmParams;
    const settings = {
      family: process.pid & 0xffff,
      levels,
      plm,
      deadAfterMs: params.routed_dead_after * 1000,
    };
    const radix = usesTree(params, process.env) ? params.routed_radix : MAX_HOSTS;
    this.hnp = new Hnp(this.around, { hosts, radix, settings, persistent });
  }

  /** Resolves once the daemons and our own shepherds have gone. */
  async shutDown(): Promise<void> {
    await new Promise<void>((resolve) => this.hnp.halt(resolve));
    await this.root?.stop();
  }
}
