// PMIx spawn: turns the client's apps into the HNP's request.

import type { SpawnApp } from '../../core/pmi-runtime.ts';
import type { Client } from '../connection.ts';
import { passesToChildren } from '../environment.ts';
import { spawnWorld } from '../spawn.ts';
import { Status } from './constants.ts';
import { field, u32 } from './encode.ts';
import { jobData } from './job-data.ts';
import { stringIn, type Infos, type Reader } from './reader.ts';
import type { Request } from './request.ts';

/** The keys that a spawn obeys, by what they set. */
const KEYS = {
  cwd: 'pmix.wdir',
  prefix: 'pmix.prefix',
  hosts: 'pmix.host',
  hostfile: 'pmix.hostfile',
  addedHosts: 'pmix.addhost',
  addedHostfile: 'pmix.addhostfile',
  mapBy: 'pmix.mapby',
  pattern: 'pmix.ppr',
  bindTo: 'pmix.bindto',
} as const;

export const SPAWN_KEYS: readonly string[] = Object.values(KEYS);

/** Open MPI turns the key npernode into the pattern `2:n`, and npersocket into `2:s`. */
function mappingIn(infos: Infos): string | undefined {
  const pattern = stringIn(infos, KEYS.pattern);
  const mapBy = pattern ? `ppr:${pattern}` : stringIn(infos, KEYS.mapBy);
  return mapBy?.replace(/^(ppr:\d+):n$/i, '$1:node').replace(/^(ppr:\d+):s$/i, '$1:socket');
}

function readApp({ job }: Client, reader: Reader, jobInfos: Infos): SpawnApp {
  const command = reader.string();
  const argv = reader.repeat(reader.sized(), reader.string);
  const env = reader.repeat(reader.u32(), reader.string);
  const cwd = reader.string();
  const size = reader.sized();
  const infos = new Map([...jobInfos, ...reader.repeat(reader.sized(), reader.info)]);
  return {
    argv: [command, ...argv.slice(1)],
    cwd: stringIn(infos, KEYS.cwd) ?? cwd,
    env: env.filter((entry) => passesToChildren(job, entry)),
    searchPath: [],
    prefix: stringIn(infos, KEYS.prefix) || undefined,
    size,
    hosts: stringIn(infos, KEYS.hosts),
    hostfile: stringIn(infos, KEYS.hostfile),
    addedHosts: stringIn(infos, KEYS.addedHosts),
    addedHostfile: stringIn(infos, KEYS.addedHostfile),
    mapBy: mappingIn(infos),
    bindTo: stringIn(infos, KEYS.bindTo),
  };
}

export function spawn({ client, reader, reply }: Request): void {
  const jobInfos = reader.infos();
  const request = { apps: reader.list(() => readApp(client, reader, jobInfos)), preput: [] };
  spawnWorld(client, request, (world) => {
    // Clients read a namespace even after an error.
    if (world) reply(Status.ok, jobData(client.job, world));
    else reply(Status.error, field(u32(0)));
  });
}
