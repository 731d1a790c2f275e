// Works out how to start each of a world's ranks on this host.

import type { Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { Rank } from '../core/ids.ts';
import type { PmiServer } from '../core/pmi-runtime.ts';
import type { Trace } from '../core/trace.ts';
import { appIndexOf, cpuListsOn } from '../core/world.ts';
import { appVariables, givenEnvironment, rankVariables, type WorldOnHost } from './rank-environment.ts';
import type { Executable, Site, SpawnOrder } from './site.ts';

export interface Preparation extends WorldOnHost {
  readonly site: Site;
  readonly login: Environment;
  readonly server: PmiServer;
  readonly trace: Trace;
}

interface PreparedApp {
  readonly executable: Executable;
  readonly sharedEnv: Environment;
  wireUp(rank: Rank): Environment;
}

export type OrderMaker = (rank: Rank, localRank: number, nodeRank: number) => SpawnOrder | StartError;

function prepareApp(here: Preparation, appIndex: number): PreparedApp | StartError {
  const { site, settings, world } = here;
  const app = world.apps[appIndex]!;
  const given = givenEnvironment(here.login, settings, app);
  const executable = site.findProgram(app, given);
  if ('reason' in executable) return executable;
  const hints = settings.spareProbing && site.probeHints(executable.path, given, here.trace);
  const wireUp = here.server.environment(world, given);
  const sharedEnv = { ...given, ...hints, ...appVariables(here, appIndex), ...wireUp.shared };
  return { executable, sharedEnv, wireUp: (rank) => wireUp.of(rank) };
}

export function readsStdin(
  { settings, world }: Pick<WorldOnHost, 'settings' | 'world'>,
  rank: Rank,
): boolean {
  return world.index === 0 && (settings.stdin === 'all' || settings.stdin === rank);
}

export function createOrderMaker(here: Preparation): OrderMaker {
  const { settings, world } = here;
  const apps: (PreparedApp | StartError)[] = [];
  const cpuLists = cpuListsOn(world, here.vpid);
  return (rank, localRank, nodeRank) => {
    const appIndex = appIndexOf(world, rank);
    const app = (apps[appIndex] ??= prepareApp(here, appIndex));
    if ('reason' in app) return app;
    return {
      executable: app.executable,
      sharedEnv: app.sharedEnv,
      ownEnv: Object.assign(rankVariables(settings, rank, localRank, nodeRank), app.wireUp(rank)),
      cpus: cpuLists[localRank] ?? null,
      pty: settings.pty,
      stdin: readsStdin(here, rank),
    };
  };
}
