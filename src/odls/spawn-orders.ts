// Works out how to start each of a world's ranks on this host.

import { defined } from '../core/assert.ts';
import type { ByteText, Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { Rank } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { PmiServer } from '../core/pmi-runtime.ts';
import type { Trace } from '../core/trace.ts';
import { appIndexOf, cpuListsOn, type FoundProgram, type World } from '../core/world.ts';
import {
  appVariables,
  givenEnvironment,
  nodeDebuggerGuard,
  rankVariables,
  type WorldOnHost,
} from './rank-environment.ts';
import type { Lookups, Program, SpawnOrder } from './host-services.ts';
import { chooseInterfaces } from './shared-addresses.ts';

export interface FoundApp {
  readonly program: Program;
  readonly given: Environment;
}

/** By the app's index. */
export type FoundApps = Map<number, FoundApp | StartError>;

export interface AppSearch {
  readonly settings: JobSettings;
  /** The job's variables on this host. */
  readonly environment: Environment;
  readonly lookups: Lookups;
  readonly trace: Trace;
  readonly facts: HostFacts;
  readonly preloadDir?: ByteText;
}

/** Looks up the programs of these ranks, one at a time, so that a dead mount takes only one of Node's threads. */
export function findApps(
  search: AppSearch,
  world: World,
  ranks: readonly Rank[],
  done: (apps: FoundApps) => void,
): void {
  const { settings, environment, lookups, trace, facts, preloadDir } = search;
  const interfaces = chooseInterfaces(facts, settings.sharedAddresses);
  const terms = { preloadDir, interfaces, sparesProbing: settings.spareProbing, trace };
  const apps: FoundApps = new Map();
  const indexes = [...new Set(ranks.map((rank) => appIndexOf(world, rank)))];
  const findNext = (): void => {
    const index = indexes.shift();
    if (index === undefined) return done(apps);
    const app = defined(world.apps[index]);
    const given = givenEnvironment(environment, settings, app);
    lookups.findProgram(app, given, terms, (found) => {
      apps.set(index, 'reason' in found ? found : { program: found, given });
      findNext();
    });
  };
  findNext();
}

export function summarize(apps: FoundApps): FoundProgram[] {
  return [...apps].flatMap(([app, found]) => {
    if ('reason' in found) return [];
    const { fingerprint, isInHome } = found.program;
    return { app, fingerprint, isInHome };
  });
}

interface PreparedApp {
  readonly sharedEnv: Environment;
  wireUp(rank: Rank): Environment;
}

export type OrderMaker = (rank: Rank, localRank: number, nodeRank: number) => SpawnOrder | StartError;

function prepareApp(
  here: WorldOnHost,
  server: PmiServer,
  appIndex: number,
  { program, given }: FoundApp,
): PreparedApp {
  const wireUp = server.environment(here.world, given);
  const sharedEnv = {
    ...given,
    ...program.hints,
    ...nodeDebuggerGuard(given, program),
    ...appVariables(here, appIndex, program.cwd),
    ...wireUp.shared,
  };
  return { sharedEnv, wireUp: (rank) => wireUp.of(rank) };
}

export function readsStdin(
  { settings, world }: Pick<WorldOnHost, 'settings' | 'world'>,
  rank: Rank,
): boolean {
  return world.index === 0 && (settings.stdin === 'all' || settings.stdin === rank);
}

export function createOrderMaker(here: WorldOnHost, server: PmiServer, apps: FoundApps): OrderMaker {
  const { settings, world } = here;
  const prepared: PreparedApp[] = [];
  const cpuLists = cpuListsOn(world, here.vpid);
  return (rank, localRank, nodeRank) => {
    const appIndex = appIndexOf(world, rank);
    const found = defined(apps.get(appIndex));
    if ('reason' in found) return found;
    const app = (prepared[appIndex] ??= prepareApp(here, server, appIndex, found));
    const ownEnv = rankVariables(settings, defined(world.apps[appIndex]), rank, localRank, nodeRank);
    return {
      executable: found.program,
      sharedEnv: app.sharedEnv,
      ownEnv: Object.assign(ownEnv, app.wireUp(rank)),
      cpus: cpuLists[localRank] ?? null,
      pty: settings.pty,
      stdin: readsStdin(here, rank),
    };
  };
}
