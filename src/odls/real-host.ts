// The real host, as odls sees it.

import { constants, readlinkSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { defined } from '../core/assert.ts';
import { toByteText, type ByteText, type Environment } from '../core/byte-text.ts';
import type { StartError } from '../core/failure.ts';
import { Files } from '../core/files.ts';
import type { Front } from '../core/front.ts';
import type { HostFacts } from '../core/host-facts.ts';
import { ownAddresses } from '../core/own-addresses.ts';
import type { PieceReader, PreloadItem } from '../core/preload.ts';
import type { Scope } from '../core/scope.ts';
import { isUserError } from '../core/user-error.ts';
import { CHECK_LINKS, type Command } from '../core/world.ts';
import { findCoreDump } from './core-dumps.ts';
import { readCpuQuota } from './cpu-quota.ts';
import { findDevices, findRdmaAdapters } from './devices/index.ts';
import { findProgram } from './find-program.ts';
import { HwlocExport } from './hwloc-export.ts';
import { endPredecessor } from './predecessor.ts';
import { readPieces } from './preload/read.ts';
import { hasFabricDevices, hintsInTime } from './probe-hints.ts';
import { identify, pidSpace } from './processes.ts';
import { interfaceHints } from './shared-addresses.ts';
import { ShepherdClient } from './shepherd-client.ts';
import type { Lookups, LookupTerms, Program, HostServices } from './host-services.ts';
import { sysfsAt } from './sysfs.ts';
import { readTopology } from './topology.ts';

function readFacts(environment: Environment, { interfaces, pid }: Front): HostFacts {
  const { bootId, pidNamespace } = pidSpace();
  const name = hostname();
  const networkId = `${bootId} ${readlinkSync('/proc/self/ns/net')}`;
  const [parent, , own] = environment.SSH_CONNECTION?.split(' ') ?? [];
  const sysfs = sysfsAt();
  const hasFabric = hasFabricDevices();
  return {
    pid: process.pid,
    processes: { daemon: identify(process.pid), front: identify(pid) },
    hostname: name,
    arch: process.arch,
    machineId: [networkId, pidNamespace, name, defined(process.getuid)()].join(' '),
    bootId,
    networkId,
    interfaces,
    topology: readTopology(sysfs.read),
    cpuQuota: readCpuQuota(sysfs.read),
    hasFabricDevices: hasFabric,
    devices: hasFabric ? { gpus: [], adapters: findRdmaAdapters(sysfs), variables: {} } : undefined,
    addresses: parent && own ? { own, parent } : undefined,
  };
}

function openLookups(payloadDir: string, scope: Scope): Lookups {
  const files = new Files();
  const hwloc = new HwlocExport(payloadDir);

  async function inspect(
    command: Command,
    env: Environment,
    terms: LookupTerms,
  ): Promise<Program | StartError> {
    const { preloadDir, sparesProbing, interfaces, trace } = terms;
    const checker = [process.execPath, `${payloadDir}/check-links.mjs`].map(toByteText);
    const argv = command.argv[0] === CHECK_LINKS ? checker : command.argv;
    const found = await findProgram({ ...command, argv }, env, files, preloadDir);
    if ('reason' in found) return found;
    const hints = {
      ...(sparesProbing && (await hintsInTime(found, env, trace))),
      ...(interfaces && (await interfaceHints(interfaces, found.path, env, files, trace))),
    };
    return { ...found, hints };
  }

  async function keepWritable(paths: readonly ByteText[]): Promise<ByteText[]> {
    const writable = [];
    // The dot makes it fail for anything but a directory.
    for (const path of paths) if (await files.allows(`${path}/.`, constants.W_OK)) writable.push(path);
    return writable;
  }

  return {
    findProgram: (command, env, terms, done) => scope.when(inspect(command, env, terms), done),
    findWritable: (paths, done) => scope.when(keepWritable(paths), done),
    findCoreDump: (crash, done) =>
      scope.when(
        findCoreDump(crash).catch(() => undefined),
        done,
      ),
    findHwlocXml: (pids, user, done) =>
      scope.when(
        hwloc.xmlFor(pids, user).catch(() => undefined),
        done,
      ),
    findChangeTimes: (paths, done) =>
      scope.when(Promise.all(paths.map(async (path) => (await files.stat(path))?.ctimeMs)), done),
    stuckOn: () => files.stuckOn,
  };
}

function openPreload(items: readonly PreloadItem[], scope: Scope): PieceReader {
  const pieces = readPieces(items, new Files());
  const explain = (error: unknown): { reason: string } => {
    if (!isUserError(error)) throw error;
    return { reason: error.message };
  };
  return (done) =>
    scope.when(
      pieces.next().then(({ value }) => value ?? ('end' as const), explain),
      done,
    );
}

function findFreePort(done: (port: number) => void): void {
  const server = createServer().listen(0, () => {
    const { port } = server.address() as AddressInfo;
    server.close(() => done(port));
  });
  server.on('error', () => done(0));
}

export function createHostServices(payloadDir: string, environment: Environment, front: Front): HostServices {
  const facts = readFacts(environment, front);
  const place = { address: front.shepherd, hostname: facts.hostname, daemon: facts.processes.daemon };
  return {
    facts,
    environment,
    limits: front.setup.limits,
    ownAddresses,
    findDevices: () => findDevices(sysfsAt(), environment),
    openLookups: (scope) => openLookups(payloadDir, scope),
    openPreload,
    openShepherd: (marker, scope, processes, channels) =>
      new ShepherdClient({ ...place, marker }, scope, processes, channels),
    endPredecessor: (predecessor, done) => void endPredecessor(predecessor).then(done),
    findFreePort,
  };
}
