import { parseEnvironment, readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import type { Dialect } from '../../core/dialect.ts';
import { within } from '../../core/user-error.ts';
import { chooseReading, type Reading } from './reading.ts';
import { flagOf, has, Scanner, valuesOf, type Given } from './scan.ts';
import { Settings } from './settings.ts';
import { IGNORED_VARIABLES, OPTION_VARIABLES, variablesIn } from './variables.ts';

/** All that the caller said, in one way or another. */
export interface Context {
  /** The options of the whole command, in order, after those that variables stand for. */
  readonly options: readonly Given[];
  readonly settings: Settings;
  readonly environment: Environment;
  /** The same, under those that the line sets for the ranks: Intel's launcher reads these too. */
  readonly launcherVariables: Environment;
  readonly reading: Reading;
  readonly cwd: ByteText;
  /** The hosts are for daemons and not for ranks, so a lone `-H a` has all of its slots. */
  readonly namesWholeHosts?: boolean;
}

function optionsFromVariables(written: readonly Given[], variables: Environment, reading: Reading): Given[] {
  return variablesIn(OPTION_VARIABLES, variables, reading).flatMap(({ name, value, effect: flag }) => {
    const [part] = within(name, () => new Scanner().scan([flag, value]));
    const isOff = /^(0|-1|off|no|false|disable)$/i.test(value);
    const unsaid = part?.options.filter((given) => !isOff && !has(written, given.name)).slice(0, 1) ?? [];
    return unsaid.map((given) => ({ ...given, flag: name }));
  });
}

/** To Intel MPI, -tune names a file of its library's. */
function withIntelTuning(given: Given): readonly Given[] {
  const words = ['-genv', `I_MPI_TUNING_BIN=${given.value}`];
  return given.name === 'tune' ? (new Scanner().scan(words)[0]?.options ?? []) : [given];
}

/** The caller's variables, under those to which the options give a value for the ranks. */
export function withRankVariables(environment: Environment, options: readonly Given[]): Environment {
  return { ...environment, ...parseEnvironment(valuesOf(options, 'genv', 'env', 'x')) };
}

export function createContext(
  written: readonly Given[],
  environment: Environment,
  cwd: ByteText,
  library?: Dialect,
): Context {
  const launcherVariables = withRankVariables(environment, written);
  const reading = chooseReading(written, launcherVariables, library);
  const meant = reading.dialect === 'intel' ? written.flatMap(withIntelTuning) : written;
  const options = [...optionsFromVariables(written, launcherVariables, reading), ...meant];
  const settings = new Settings(options, environment, cwd, reading);
  for (const given of options.filter(({ spec }) => spec.warns)) {
    const advice = given.spec.help.replace(/^./, (letter) => letter.toLowerCase()).replace(/\.$/, '');
    settings.warnings.add(`${flagOf(given)} has no effect; ${advice}`);
  }
  for (const { name, effect: advice } of variablesIn(IGNORED_VARIABLES, launcherVariables, reading))
    settings.warnings.add(`${readable(name)} has no effect; ${advice}`);
  return { options, settings, environment, launcherVariables, reading, cwd };
}
