// What each part of the command line runs: its program, its directory and its variables.

import { readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import { UserError } from '../../core/user-error.ts';
import type { Command } from '../../core/world.ts';
import { pathFrom } from '../../rmaps/lines.ts';
import type { ProgramSearch } from '../program-library.ts';
import { withRankVariables, type Context } from './context.ts';
import { asksForUlfm } from './recovery.ts';
import { has, splitPair, valueOf, valuesOf, type Given, type Part } from './scan.ts';
import { isOurs } from './settings.ts';
import type { Tools } from './tools.ts';

/** Where MPICH's own TCP module, libfabric and Open MPI each look for the interface to use. */
const INTERFACE_VARIABLES = [
  'MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE',
  'FI_TCP_IFACE',
  'OMPI_MCA_btl_tcp_if_include',
];

/** The `NAME=value` entries that one -x means. Messages never hold a value: it may be a secret. */
function exported(item: ByteText, { environment, settings }: Context): ByteText[] {
  if (item === '' || item.startsWith('=')) throw new UserError('a variable for the ranks has no name');
  if (item.includes('=')) return [item];
  const pattern = new RegExp(`^${item.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`, 's');
  const names = item.includes('*') ? Object.keys(environment).filter((name) => pattern.test(name)) : [item];
  const entries = names.flatMap((name) => (name in environment ? [`${name}=${environment[name]}`] : []));
  if (entries.length === 0)
    settings.warnings.add(`${readable(item)} is not set, so it cannot be passed to the ranks`);
  return entries;
}

const inheritsEnvironment = (options: readonly Given[]): boolean => !has(options, 'genvnone', 'genvlist');

export function inheritedEnvironment(
  options: readonly Given[],
  entries: readonly ByteText[],
): readonly ByteText[] {
  const withheld = valuesOf(options, 'genvexcl').flatMap((list) => list.split(','));
  return inheritsEnvironment(options)
    ? entries.filter((entry) => !withheld.includes(splitPair(entry)[0]))
    : [];
}

const searchPathOf = (options: readonly Given[], cwd: ByteText): ByteText[] =>
  valuesOf(options, 'path')
    .flatMap((list) => list.split(':'))
    .filter(Boolean)
    .map((path) => pathFrom(cwd, path));

/** Where the first part's program is, as far as mpirun's host can tell. */
export function firstProgram(
  parts: readonly Part[],
  defaults: readonly Given[],
  environment: Environment,
  cwd: ByteText,
): ProgramSearch {
  const options = [...defaults, ...(parts[0]?.options ?? [])];
  const ranks = withRankVariables(environment, options);
  const directory = valueOf(options, 'wdir') ?? valueOf(options, 'gwdir');
  return {
    name: parts[0]?.argv[0] ?? '',
    folders: [...searchPathOf(options, cwd), ...(ranks.PATH?.split(':') ?? []), '.'],
    cwd: directory && !has(options, 'preload-binary') ? pathFrom(cwd, directory) : cwd,
    environment: ranks,
  };
}

function sharedVariables(context: Context): ByteText[] {
  const { options, settings } = context;
  const listed =
    settings.bytes('mca_base_env_list')?.split(settings.get('mca_base_env_list_delimiter')) ?? [];
  const named = [
    ...valuesOf(options, 'genvlist').flatMap((list) => list.split(',')),
    ...settings.exports,
    ...listed,
  ];
  return [
    ...valuesOf(options, 'iface').flatMap((name) =>
      INTERFACE_VARIABLES.map((variable) => `${variable}=${name}`),
    ),
    ...(asksForUlfm(options) ? ['OMPI_MCA_mpi_ft_enable=1'] : []),
    ...settings.forRanks(inheritsEnvironment(options)),
    ...valuesOf(options, 'pmixmca').map((pair) => `PMIX_MCA_${pair}`),
    ...[...named.filter(Boolean), ...valuesOf(options, 'genv')].flatMap((item) => exported(item, context)),
  ];
}

/** `defaults` are the options that stood beside --app. */
export function buildCommands(
  context: Context,
  parts: readonly Part[],
  defaults: readonly Given[],
  allTools: Tools,
): Command[] {
  const { options, cwd } = context;
  const byName = (entries: readonly ByteText[]): [ByteText, ByteText][] =>
    entries.map((entry) => [splitPair(entry)[0], entry]);
  const exportsOf = (given: readonly Given[], ...names: ('x' | 'env')[]): ByteText[] =>
    valuesOf(given, ...names).flatMap((item) => exported(item, context));
  const carried = new Map(byName([...sharedVariables(context), ...exportsOf(defaults, 'x', 'env')]));
  const sharedDirectory = valueOf(defaults, 'wdir') ?? valueOf(options, 'gwdir');

  return parts.map(({ options: own, argv }) => {
    for (const [name, entry] of byName(exportsOf(own, 'x'))) carried.set(name, entry);
    const ownParams = valuesOf(own, 'mca').filter((pair) => !isOurs(splitPair(pair)[0]));
    const ownEntries = [...ownParams.map((pair) => `OMPI_MCA_${pair}`), ...exportsOf(own, 'env')];
    const directory = valueOf(own, 'wdir') ?? sharedDirectory;
    if (directory === '') throw new UserError('--wdir names no directory');
    const tools = allTools.forProgram(argv[0] ?? '');
    return {
      argv,
      cwd: directory === undefined ? cwd : pathFrom(cwd, directory),
      cwdRule: directory === undefined ? 'inherited' : 'given',
      env: [...new Map([...carried, ...byName(ownEntries)]).values()],
      searchPath: searchPathOf([...own, ...defaults], cwd),
      ...(tools.length > 0 && { tools }),
    };
  });
}
