// Finds the topology that a rank would find, by running the rank's own copy of hwloc once for all that are like it.

import { execFile } from 'node:child_process';
import { readlinkSync } from 'node:fs';
import { parseEnvironment, readable, type ByteText } from '../core/byte-text.ts';
import { obtain } from '../core/keyed.ts';
import type { HwlocUser } from '../core/pmi-runtime.ts';
import { readProcFile } from './processes.ts';

/** hwloc 2. A copy that is built into an MPI library has no file of its own. */
const HWLOC_FILE = / (\/.*\/libhwloc\.so\.15[.\d]*)$/m;
/** Open MPI keeps the devices that matter, and MPICH keeps all. */
const IO_FILTERS: Record<HwlocUser, number> = { openmpi: 3, mpich: 0 };
/** These choose the GPUs that hwloc's plugins see. */
const NAMES_GPUS = /_VISIBLE_DEVICES$|^(ZES?|OCL|CUDA_DEVICE|GPU_DEVICE)_|^DISPLAY$/;
const TIMEOUT_MS = 30_000;
const MOST_BYTES = 32 << 20;

/** A container or a cgroup of its own shows a process another machine. */
function surroundingsOf(pid: number | 'self'): string {
  return `${readlinkSync(`/proc/${pid}/ns/mnt`)} ${readProcFile(`${pid}/cgroup`)}`;
}

export class HwlocExport {
  private readonly known = new Map<string, Promise<ByteText | undefined>>();

  constructor(private readonly payloadDir: string) {}

  /** `pids` are a rank's processes. Undefined if we cannot be sure what the rank would find. */
  async xmlFor(pids: readonly number[], user: HwlocUser): Promise<ByteText | undefined> {
    for (const pid of pids.toReversed()) {
      const library = HWLOC_FILE.exec(readProcFile(`${pid}/maps`))?.[1];
      if (!library) continue;
      const env = parseEnvironment(readProcFile(`${pid}/environ`).split('\0').filter(Boolean));
      const names = Object.keys(env);
      if (names.some((name) => name.startsWith('HWLOC_'))) return undefined;
      if (surroundingsOf(pid) !== surroundingsOf('self')) return undefined;
      const gpus = names.filter((name) => NAMES_GPUS.test(name)).map((name) => [name, env[name]]);
      const args = [readable(library), `${IO_FILTERS[user]}`];
      return obtain(this.known, JSON.stringify([args, gpus]), () =>
        this.run(args, { ...env, LD_PRELOAD: '' }),
      );
    }
    return undefined;
  }

  private run(args: string[], env: NodeJS.ProcessEnv): Promise<ByteText | undefined> {
    const options = {
      env,
      encoding: 'latin1',
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
      maxBuffer: MOST_BYTES,
    } as const;
    return new Promise((resolve) =>
      execFile(`${this.payloadDir}/hwloc-export`, args, options, (error, xml) =>
        resolve(error ? undefined : xml),
      ),
    );
  }
}
