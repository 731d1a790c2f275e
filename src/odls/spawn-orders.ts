// Works out how to start each of a world's ranks on this host.

import { defined } from '../core/assert.ts';
import type { ByteText, Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { Rank } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { obtain } from '../core/keyed.ts';
import type { PmiServer } from '../core/pmi-runtime.ts';
import { contains } from '../core/ranges.ts';
import type { Trace } from '../core/trace.ts';
import { appIndexOf, bindingOn, type App, type FoundProgram, type World } from '../core/world.ts';
import {
  appVariables,
  givenEnvironment,
  nodeDebuggerGuard,
  placementVariables,
  rankVariables,
  type WorldOnHost,
} from './rank-environment.ts';
import type { Lookups, Program, SpawnOrder } from './host-services.ts';
import { chooseInterfaces } from './shared-addresses.ts';

export interface FoundApp {
  readonly program: Program;
  readonly given: Environment;
}

/** Ranks of one app differ in whether a tool runs them. */
type Variant = `${number} ${number}`;
const NO_TOOL = -1;

export type FoundApps = Map<Variant, FoundApp | StartError>;

function variantOf(world: World, rank: Rank): Variant {
  const appIndex = appIndexOf(world, rank);
  const tool = world.apps[appIndex]?.tools?.findIndex(({ ranks }) => contains(ranks, rank));
  return `${appIndex} ${tool ?? NO_TOOL}`;
}

const partsOf = (variant: Variant): [app: number, tool: number] =>
  variant.split(' ').map(Number) as [number, number];

/** A shell turns `<(command)` into /dev/fd/63, which only mpirun has open. Its own descriptors are below 10. */
const CALLERS_DESCRIPTOR = /(?<=^|[=:@])\/(?:dev|proc\/self)\/fd\/(?=[1-9]\d+$)/;

function commandOf(world: World, variant: Variant, { settings, isCallersHost }: AppSearch): App {
  const [appIndex, tool] = partsOf(variant);
  const app = defined(world.apps[appIndex]);
  const { argv: before = [], replacesProgram = false } = app.tools?.[tool] ?? {};
  const argv = [...before, ...app.argv.slice(Number(replacesProgram))];
  const reachable = (arg: ByteText): ByteText =>
    isCallersHost && arg.includes('/fd/')
      ? arg.replace(CALLERS_DESCRIPTOR, `/proc/${settings.callerPid}/fd/`)
      : arg;
  return { ...app, argv: argv.map(reachable) };
}

export interface AppSearch {
  readonly settings: JobSettings;
  /** The job's variables on this host. */
  readonly environment: Environment;
  readonly lookups: Lookups;
  readonly trace: Trace;
  readonly facts: HostFacts;
  readonly isCallersHost: boolean;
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
  const variants = [...new Set(ranks.map((rank) => variantOf(world, rank)))];
  const findNext = (): void => {
    const variant = variants.shift();
    if (variant === undefined) return done(apps);
    const app = commandOf(world, variant, search);
    const given = givenEnvironment(environment, settings, app);
    lookups.findProgram(app, given, terms, (found) => {
      apps.set(variant, 'reason' in found ? found : { program: found, given });
      findNext();
    });
  };
  findNext();
}

export function summarize(apps: FoundApps): FoundProgram[] {
  return [...apps].flatMap(([variant, found]) => {
    const [app, tool] = partsOf(variant);
    if ('reason' in found || tool !== NO_TOOL) return [];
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
    ORTE_HEARTBEAT_FILE: here.session.heartbeatFile,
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
  const prepared = new Map<Variant, PreparedApp>();
  const { cpus, devices } = bindingOn(world, here.vpid);
  return (rank, localRank, nodeRank) => {
    const appIndex = appIndexOf(world, rank);
    const variant = variantOf(world, rank);
    const found = defined(apps.get(variant));
    if ('reason' in found) return found;
    const app = obtain(prepared, variant, () => prepareApp(here, server, appIndex, found));
    const ownEnv = rankVariables(settings, defined(world.apps[appIndex]), rank, localRank, nodeRank);
    const bound = cpus[localRank] ?? null;
    const placed = placementVariables(here, found.given, bound, devices?.[localRank]);
    return {
      executable: found.program,
      sharedEnv: app.sharedEnv,
      ownEnv: Object.assign(ownEnv, placed, app.wireUp(rank)),
      cpus: bound,
      pty: settings.pty,
      // A survivor that writes to a dead peer would otherwise die too.
      ignoresSigpipe: settings.survivesLosses,
      stdin: readsStdin(here, rank),
      isInteractive: settings.isInteractive && readsStdin(here, rank),
    };
  };
}
