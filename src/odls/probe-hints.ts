// Most of an MPI library's start-up is a search for fabrics and GPUs. Where no host has any, these
// variables spare it that. They cannot change the transport that it picks, and yield to every setting.

import { readdirSync } from 'node:fs';
import { readable, type ByteText, type Environment } from '../core/byte-text.ts';
import { Files } from '../core/files.ts';
import { nodeClock } from '../core/node-clock.ts';
import { waitAtMost } from '../core/timers.ts';
import type { Trace } from '../core/trace.ts';
import { messageOf } from '../core/user-error.ts';
import type { Executable } from './host-services.ts';
import { OPEN_MPI_LIBRARY } from './probing/linked-mpi.ts';
import { openMpiFileSettings, ucxFileSettings } from './probing/settings.ts';
import { librariesBehind } from './probing/wrapped-mpi.ts';

/** Network adapters, accelerators, and the kernel's helpers for copying between processes. */
const DEVICE = /^(infiniband|hfi1|ipath|cxi|kgni|bxi|portals|nvidia|kfd|dxg|accel|neuron|gdrdrv|knem|xpmem)/;

const MCA_PREFIX = 'OMPI_MCA_';

/** The components that need a fabric, unless told to use libfabric's TCP. */
const FABRIC_COMPONENTS = { mtl: ['ofi', 'psm', 'psm2'], btl: ['ofi'] };

/** Someone who set one of these wants libfabric, or keeps settings in files that we do not read. */
const FABRIC_PARAMETER = /ofi|psm|^mca_(base_)?(param|envar|override)_.*file/;
const FABRIC_VARIABLE = /^(FI|PSM[23]?)_/;

export function hasFabricDevices(): boolean {
  try {
    const names = readdirSync('/dev');
    // A server's console is a `card` too, but only a GPU renders.
    const renders =
      names.includes('dri') && readdirSync('/dev/dri').some((name) => name.startsWith('render'));
    return renders || names.some((name) => DEVICE.test(name));
  } catch {
    return true;
  }
}

async function openMpiHints(library: ByteText, env: Environment, files: Files): Promise<Environment> {
  const inFiles = await openMpiFileSettings(library, env, files);
  if (!inFiles) return {};
  const variables = Object.keys(env);
  const fromEnvironment = variables.filter((name) => name.startsWith(MCA_PREFIX));
  const names = [...inFiles.keys(), ...fromEnvironment];
  if ([...variables, ...names].some((name) => FABRIC_VARIABLE.test(name))) return {};
  if (names.some((name) => FABRIC_PARAMETER.test(name.replace(MCA_PREFIX, '')))) return {};
  if (/^[^^]*cm/.test(env.OMPI_MCA_pml ?? inFiles.get('pml') ?? '')) return {};

  const hints: Environment = {};
  for (const [framework, components] of Object.entries(FABRIC_COMPONENTS)) {
    const inFile = inFiles.get(framework) || '^';
    if (MCA_PREFIX + framework in env || !inFile.startsWith('^')) continue;
    // A variable replaces the file's value, so it repeats what the file leaves out.
    const excluded = inFile.slice(1).split(',').filter(Boolean);
    const more = components.filter((component) => !excluded.includes(component));
    if (more.length > 0) hints[MCA_PREFIX + framework] = `^${[...excluded, ...more].join(',')}`;
  }
  return hints;
}

/** UCX hooks the memory allocator for the sake of memory that is registered with a device. */
async function ucxHints(library: ByteText, env: Environment, files: Files): Promise<Environment> {
  const names = [...Object.keys(env), ...(await ucxFileSettings(library, env, files))];
  return names.some((name) => /^UCX_(MEM_|RCACHE_ENABLE)/.test(name)) ? {} : { UCX_MEM_EVENTS: 'no' };
}

/** Any of the libraries may be the one that is loaded, so a hint must suit them all. */
async function agreedBy(
  libraries: readonly ByteText[],
  hintsFor: (library: ByteText) => Promise<Environment>,
): Promise<Environment> {
  const all: Environment[] = [];
  for (const library of libraries) all.push(await hintsFor(library));
  const suitsAll = ([name, value]: [string, ByteText]): boolean =>
    all.every((hints) => hints[name] === value);
  return Object.fromEntries(Object.entries(all[0] ?? {}).filter(suitsAll));
}

/** The variables to add for `program`, given that no host of the job has a fabric or a GPU. */
export async function probeHints(
  program: Executable,
  env: Environment,
  files: Files,
  trace: Trace,
): Promise<Environment> {
  try {
    const libraries = await librariesBehind(program, env, files);
    const ofOpenMpi = libraries.filter((library) => OPEN_MPI_LIBRARY.test(library));
    const hints = {
      ...(await agreedBy(libraries, (library) => ucxHints(library, env, files))),
      ...(await agreedBy(ofOpenMpi, (library) => openMpiHints(library, env, files))),
    };
    for (const [name, value] of Object.entries(hints))
      trace.odls?.(
        1,
        `no host has a fabric or a GPU: ${name}=${value} spares ${libraries.map(readable).join(' and ')} the search`,
      );
    return hints;
  } catch (error) {
    // A file that we cannot read or follow may hold a setting.
    trace.odls?.(1, `no start-up hints for ${readable(program.path)}: ${messageOf(error)}`);
    return {};
  }
}

/** The hints save about this long, so they are worth no longer a wait. */
const PATIENCE_MS = 1000;
/** Each holds one of Node's few threads. */
let overdueSearches = 0;

/** The search looks at paths that the job may never touch, so a dead mount among them must not hold the job up. */
export async function hintsInTime(program: Executable, env: Environment, trace: Trace): Promise<Environment> {
  if (overdueSearches > 0) return {};
  const files = new Files();
  const search = probeHints(program, env, files, trace);
  const hints = await waitAtMost(nodeClock, PATIENCE_MS, search);
  if (hints) return hints;
  trace.odls?.(1, `no start-up hints, since ${files.stuckOn ?? 'a file system'} is slow to answer`);
  overdueSearches++;
  void search.finally(() => overdueSearches--);
  return {};
}
