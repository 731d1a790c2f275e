// Gathers MCA parameters. Weakest first: the user's files, the environment, --tune, --mca, other options.

import { existsSync } from 'node:fs';
import { defined } from '../../core/assert.ts';
import { bytesOf, readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import { mayBlock } from '../../core/front.ts';
import {
  LAUNCHER_PARAMS,
  NEEDLESS,
  RUNTIME_NAME,
  SYNONYMS,
  type ParamName,
} from '../../core/params/index.ts';
import { flag, parseValue, type Param, type ParamTable, type ParamValues } from '../../core/params/param.ts';
import { UserError, within } from '../../core/user-error.ts';
import { userFile } from '../../rmaps/lines.ts';
import { readParamFile } from './param-file.ts';
import type { Reading } from './reading.ts';
import { flagOf, splitPair, suggestion, valuesOf, type Given } from './scan.ts';
import { PARAM_VARIABLES, variablesIn } from './variables.ts';

const LAYERS = { file: 1, environment: 2, tune: 3, mca: 4, option: 5 };
type Layer = keyof typeof LAYERS;

interface Setting {
  readonly value: ByteText;
  /** As the user wrote it, for messages. */
  readonly source: string;
  readonly layer: Layer;
  readonly order: number;
}

/** Slurm sets these values in every job, for launchers that would not find srun by themselves. */
const SET_BY_SLURM = /^(slurm|--external-launcher)$/;

/** Open MPI 5 renamed whole families. */
const inOurSpelling = (key: string): string =>
  key.replace(/^prte_/, 'orte_').replace(/^plm_ssh_/, 'plm_rsh_');

export function isOurs(key: string): boolean {
  return SYNONYMS.has(inOurSpelling(key)) || Object.hasOwn(LAUNCHER_PARAMS, inOurSpelling(key));
}

function isNeedless(name: string): boolean {
  const patterns = NEEDLESS.flatMap(([names]) => names.split(' '));
  return patterns.some((pattern) =>
    pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern,
  );
}

export class Settings {
  readonly warnings = new Set<string>();
  /** The values of -x that files gave. */
  readonly exports: ByteText[] = [];
  private readonly ours = new Map<string, Setting>();
  private readonly others = new Map<string, Setting>();
  private count = 0;

  constructor(options: readonly Given[], environment: Environment, cwd: ByteText, reading: Reading) {
    for (const { name, value, effect: param } of variablesIn(PARAM_VARIABLES, environment, reading)) {
      // ssh has no long options.
      const meant = param === 'plm_rsh_args' && value.startsWith('--') ? 'plm_slurm_args' : param;
      if (!SET_BY_SLURM.test(value)) this.set(meant, value, name, 'environment');
    }
    for (const prefix of ['PRTE_MCA_', 'OMPI_MCA_'])
      for (const variable in environment)
        if (variable.startsWith(prefix))
          this.set(variable.slice(prefix.length), defined(environment[variable]), variable, 'environment');
    this.addOptions(options, 'mca');
    const tuneFiles = valuesOf(options, 'tune').flatMap((list) => list.split(','));
    for (const path of tuneFiles) this.addFile('tune file', cwd, path, 'tune');

    const { HOME } = environment;
    const usual = HOME ? [`${HOME}/.openmpi/mca-params.conf`, `${HOME}/.prte/mca-params.conf`] : [];
    const paths = this.bytes('mca_base_param_files')?.split(/[,:]/) ?? usual;
    for (const path of paths.filter(Boolean).reverse())
      if (mayBlock(readable(path), () => existsSync(bytesOf(userFile('', cwd, path).path))))
        this.addFile('parameter file', cwd, path, 'file');
      else if (paths !== usual) this.warnings.add(`parameter file ${readable(path)} does not exist`);
  }

  private addFile(kind: string, cwd: ByteText, path: ByteText, layer: Layer): void {
    const file = userFile(kind, cwd, path);
    const options = readParamFile(file);
    this.addOptions(options, layer, ` in ${file.origin}`);
    this.exports.push(...valuesOf(options, 'x'));
  }

  private addOptions(options: readonly Given[], layer: Layer, place = ''): void {
    for (const given of options) {
      const { name, spec, value } = given;
      if (spec.sets)
        this.set(spec.sets[0], spec.takes ? value : (spec.sets[1] ?? '1'), flagOf(given), 'option');
      if (name !== 'mca') continue;
      const [key, text] = splitPair(value);
      if (!/^\w[\w.-]*$/.test(key))
        throw new UserError(`"${readable(key)}" is not the name of an MCA parameter`);
      this.set(key, text, `MCA parameter ${key}${place}`, layer);
    }
  }

  private set(key: string, given: ByteText, source: string, layer: Layer): void {
    const [name, fixed] = SYNONYMS.get(inOurSpelling(key)) ?? [inOurSpelling(key)];
    if (fixed !== undefined && !parseValue(flag(false, ''), source, readable(given))) return;
    // Scripts clear a variable by setting it to nothing.
    if (given === '' && layer === 'environment') return;
    const [settings, slot] = isOurs(key) ? [this.ours, name] : [this.others, key];
    if (LAYERS[layer] >= LAYERS[settings.get(slot)?.layer ?? 'file'])
      settings.set(slot, { value: fixed ?? given, source, layer, order: this.count++ });
    if (!isOurs(key) && (RUNTIME_NAME.test(name) || source.startsWith('PRTE_')) && !isNeedless(name))
      this.warnings.add(
        `${source} has no effect on this launcher${suggestion(name, Object.keys(LAUNCHER_PARAMS))}`,
      );
  }

  get<Name extends ParamName>(name: Name): (typeof LAUNCHER_PARAMS)[Name]['default'] {
    const param: Param<unknown> = LAUNCHER_PARAMS[name];
    const setting = this.ours.get(name);
    return (setting ? parseValue(param, setting.source, readable(setting.value)) : param.default) as never;
  }

  all<Table extends ParamTable>(table: Table): ParamValues<Table> {
    return Object.fromEntries(Object.keys(table).map((name) => [name, this.get(name as ParamName)])) as never;
  }

  /** A value as it was given, for a path; undefined if there is none. */
  bytes(name: ParamName): ByteText | undefined {
    return this.ours.get(name)?.value;
  }

  /** Reads a value that has a syntax of its own, and names its source in any error. */
  parsed<Value>(name: ParamName, parse: (text: string) => Value): Value | undefined {
    const setting = this.ours.get(name);
    if (!setting) return undefined;
    const text = readable(setting.value).trim();
    return within(`${setting.source} ${text === '' ? '""' : text}`, () => parse(text));
  }

  sourceOf(name: ParamName): string {
    return this.ours.get(name)?.source ?? name;
  }

  isOnCommandLine(name: ParamName): boolean {
    return LAYERS[this.ours.get(name)?.layer ?? 'file'] >= LAYERS.mca;
  }

  /** Of parameters that contradict each other, the one from the strongest source, or given last. */
  strongest<Name extends ParamName>(names: readonly Name[]): Name | undefined {
    const strength = (name: Name): number =>
      LAYERS[defined(this.ours.get(name)).layer] * this.count + defined(this.ours.get(name)).order;
    return names.filter((name) => this.ours.has(name)).sort((a, b) => strength(b) - strength(a))[0];
  }

  /** The `OMPI_MCA_key=value` entries that are the ranks' business, less any that they inherit anyway. */
  forRanks(inheritsEnvironment: boolean): ByteText[] {
    const isInherited = ({ layer, source }: Setting): boolean =>
      layer === 'environment' && (inheritsEnvironment || source.startsWith('PRTE_'));
    return [...this.others].flatMap(([key, setting]) =>
      isInherited(setting) ? [] : [`OMPI_MCA_${key}=${setting.value}`],
    );
  }
}
