// Launchers read some words differently. This chooses whose reading a command line gets: that of the launcher
// whose own options are on it, else that of the program's library, else that which the variables point to.

import { readable, type Environment } from '../../core/byte-text.ts';
import type { Dialect } from '../../core/dialect.ts';
import { HYDRA_DEVICE } from '../../rmaps/hydra-policy.ts';
import { has, type Given } from './scan.ts';
import { dialectOfFlag } from './table.ts';

export interface Reading {
  readonly dialect: Dialect;
  /** For -v. */
  readonly explanation: string;
  /** Whether the variables of that launcher count. A site may set them for another library's sake. */
  heeds(launcher: Dialect): boolean;
}

const TITLES = { openmpi: 'Open MPI', hydra: 'Hydra', intel: 'Intel MPI' };
const HYDRA_BINDING = /^(user:|rr$)|^\w+:\d+$/;
const OPEN_MPI_POLICY = /^(slot|node|ppr|seq|rankfile|dist|cpu-?list)\b|[:,][a-z]/i;
/** Only those that a user would set: Slurm sets each launcher's BOOTSTRAP variables in every job. */
const INTEL_VARIABLE = /^I_MPI_(PIN|PERHOST$|HYDRA_HOST_FILE$|HYDRA_HOSTS_GROUP$|GTOOL$)/;

function dialectOf({ name, flag, value }: Given): Dialect | undefined {
  if (name !== 'bind-to' && name !== 'map-by') return dialectOfFlag(flag);
  if (HYDRA_BINDING.test(value) || HYDRA_DEVICE.test(value)) return 'hydra';
  return OPEN_MPI_POLICY.test(value) ? 'openmpi' : dialectOfFlag(flag);
}

function findTellingOption(options: readonly Given[]): [Dialect, Given] | undefined {
  const firstOf = (dialect: Dialect): [Dialect, Given] | undefined => {
    const given = options.find((each) => dialectOf(each) === dialect);
    return given && [dialect, given];
  };
  const ofHydras = firstOf('intel') ?? firstOf('hydra');
  // On a line that mixes them, the options that place the ranks decide.
  return has(options, 'hosts', 'f', 'ppn', 'machine') ? ofHydras : (firstOf('openmpi') ?? ofHydras);
}

function findTellingVariable(environment: Environment): [Dialect, string] | undefined {
  // An enclosing job of ours gives its ranks I_MPI_PIN=0.
  const isOurs = (name: string): boolean => name === 'I_MPI_PIN' && 'ORTE_JOB' in environment;
  const intels = Object.keys(environment).find((name) => INTEL_VARIABLE.test(name) && !isOurs(name));
  if (intels) return ['intel', intels];
  return environment.HYDRA_HOST_FILE ? ['hydra', 'HYDRA_HOST_FILE'] : undefined;
}

function choose(
  options: readonly Given[],
  environment: Environment,
  library?: Dialect,
): [Dialect, why: string] {
  const [byOption, option] = findTellingOption(options) ?? [];
  const [byVariable, variable] = findTellingVariable(environment) ?? [];
  // Intel's launcher has nearly all of Hydra's options.
  const mayBeIntels = byOption === 'hydra' && (library ?? byVariable) === 'intel';
  if (byOption && option && !mayBeIntels) return [byOption, `the line has ${readable(option.flag)}`];
  if (library)
    return [library, `the program is linked to ${library === 'hydra' ? 'MPICH' : TITLES[library]}`];
  return byVariable ? [byVariable, `${variable} is set`] : ['openmpi', 'nothing points to another'];
}

/** `library` is undefined for a script, or any other program that names no MPI library. */
export function chooseReading(
  options: readonly Given[],
  environment: Environment,
  library?: Dialect,
): Reading {
  const [dialect, why] = choose(options, environment, library);
  return {
    dialect,
    explanation: `reading the command line as ${TITLES[dialect]} does, since ${why}`,
    heeds: (launcher) => library === undefined || launcher === library || launcher === dialect,
  };
}
