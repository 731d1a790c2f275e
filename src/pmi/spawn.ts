// Asks the HNP for a new world, whichever protocol the request came in.

import type { ByteText } from '../core/byte-text.ts';
import { MAX_RANKS } from '../core/limits.ts';
import type { SpawnApp } from '../core/pmi-runtime.ts';
import type { World } from '../core/world.ts';
import type { Client } from './connection.ts';

export interface SpawnRequest {
  readonly apps: SpawnApp[];
  readonly preput: [string, string][];
}

/** One app of a PMI-1 or PMI-2 request, whose info keys are MPI's own. */
export interface PmiApp {
  readonly argv: ByteText[];
  readonly size: number;
  readonly info: ReadonlyMap<string, ByteText>;
}

export function pmiSpawnRequest(apps: PmiApp[], preput: [string, string][]): SpawnRequest {
  return {
    apps: apps.map(({ argv, size, info }) => ({
      argv,
      size,
      cwd: info.get('wdir') ?? '',
      env: info.get('env')?.split('\n').filter(Boolean) ?? [],
      searchPath: info.get('path')?.split(':') ?? [],
      hosts: info.get('host') ?? info.get('hosts'),
      hostfile: info.get('hostfile'),
      addedHosts: info.get('add-host'),
      addedHostfile: info.get('add-hostfile'),
      mapBy: info.has('npernode') ? `ppr:${info.get('npernode')}:node` : info.get('map_by'),
      bindTo: info.get('bind_to'),
    })),
    preput,
  };
}

function objectionTo({ apps }: SpawnRequest): string | undefined {
  if (apps.length === 0 || apps.some(({ argv }) => !argv[0])) return 'no program was named';
  if (!apps.every(({ size }) => Number.isInteger(size) && size > 0 && size <= MAX_RANKS))
    return `each program needs from 1 to ${MAX_RANKS} processes`;
  if (
    apps.some(({ argv, env, cwd, searchPath, prefix }) =>
      [argv, env, cwd, searchPath, prefix].join().includes('\0'),
    )
  )
    return 'an argument, variable or directory holds a NUL byte';
  return undefined;
}

/** Gives the new world, or nothing if it could not start. */
export function spawnWorld(client: Client, request: SpawnRequest, done: (world?: World) => void): void {
  const objection = objectionTo(request);
  if (objection) {
    // MPI hands the caller a bare error code, so the reason goes to the user, as the HNP's own do.
    const printed = client.later<void>(() => done());
    return client.report({ kind: 'help', text: `mpirun: a spawn failed: ${objection}\n`, printed });
  }
  client.ask({ kind: 'spawn', apps: request.apps, preput: request.preput }, (reply) =>
    done(reply.kind === 'spawned' ? client.job.worlds[reply.world] : undefined),
  );
}
