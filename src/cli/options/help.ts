// The text of --help and --version. scripts/generate-docs.js makes the man page and the docs from the same data.

import { Help } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { NEEDLESS, PARAM_GROUPS } from '../../core/params/index.ts';
import type { Param } from '../../core/params/param.ts';
import { OPTION_GROUPS } from './table.ts';
import type { OptionSpec } from './option-spec.ts';
import { IGNORED_VARIABLES, OPTION_VARIABLES, OTHER_VARIABLES, PARAM_VARIABLES } from './variables.ts';

export const SYNOPSIS = [
  'mpirun [options] program [arguments]',
  'mpirun [options] program [arguments] : [options] program [arguments] ...',
];

export const SUMMARY =
  'Starts the ranks of an MPI program on this host and others. Any option takes one dash or two, ' +
  'and options end at the program.';

export type Section = readonly [title: string, rows: readonly (readonly [term: string, text: string])[]];

export function optionSections(): Section[] {
  const termOf = ({ flags, takes }: OptionSpec): string =>
    flags.replaceAll(' ', ', ') + (takes ? ` ${takes}` : '');
  return Object.entries(OPTION_GROUPS).map(([title, specs]) => [
    title,
    specs.map((spec) => [termOf(spec), spec.help]),
  ]);
}

function describeParam(param: Param<unknown>): string {
  const shown = String(param.default);
  // A default that cannot be typed stands for "not set".
  return shown === '' || param.parse(shown) === undefined ? param.help : `${param.help} Default: ${shown}.`;
}

export function paramSections(): Section[] {
  const groups = Object.entries(PARAM_GROUPS).map(([title, table]): Section => [
    title,
    Object.entries(table).map(([name, param]) => [name, describeParam(param)]),
  ]);
  return [
    ...groups,
    ['Accepted, with nothing to do', NEEDLESS.map(([names, why]) => [names.replaceAll(' ', ', '), why])],
  ];
}

export const VARIABLE_SUMMARY =
  "Hydra's and Intel MPI's launchers read these, and so does mpirun, unless the program is linked to another " +
  'library and the line has none of their options. An option beats a variable.';

export function variableSections(): Section[] {
  const rows = (table: Section[1], describe: (effect: string) => string): Section[1] =>
    table.map(([names, effect]) => [names.replaceAll(' ', ', '), describe(effect)]);
  const defaults = rows([...OPTION_VARIABLES, ...PARAM_VARIABLES], (name) => `The default for ${name}.`);
  return [
    ['Variables that are obeyed', [...rows(OTHER_VARIABLES, (help) => help), ...defaults]],
    [
      'Variables that are ignored, with a warning',
      rows(IGNORED_VARIABLES, (advice) => `Ignored: ${advice}.`),
    ],
  ];
}

export const PARAM_SUMMARY =
  'A parameter comes from --mca KEY VALUE, then --tune, then OMPI_MCA_KEY or PRTE_MCA_KEY, then ' +
  '~/.openmpi/mca-params.conf or ~/.prte/mca-params.conf. An option beats the parameter that it stands for.';

const WIDTH = 100;

function format(opening: string, sections: readonly Section[], termWidth: number): string {
  const help = new Help();
  const indent = ' '.repeat(termWidth + 4);
  const wrap = (text: string, width: number): string => help.boxWrap(text, width);
  const row = ([term, text]: Section[1][number]): string => {
    const head =
      term.length > termWidth
        ? `${wrap(term, WIDTH - 2).replaceAll('\n', '\n  ')}\n${indent}`
        : term.padEnd(termWidth + 2);
    return `  ${head}${wrap(text, WIDTH - indent.length).replaceAll('\n', `\n${indent}`)}\n`;
  };
  return [
    `${wrap(opening, WIDTH)}\n`,
    ...sections.map(([title, rows]) => `${title}:\n${rows.map(row).join('')}`),
  ].join('\n');
}

export function helpText(topic: string | undefined): string {
  if (topic === 'mca') return format(PARAM_SUMMARY, paramSections(), 36);
  if (topic === 'variables') return format(VARIABLE_SUMMARY, variableSections(), 36);
  return format(`Usage: ${SYNOPSIS.join('\n       ')}\n\n${SUMMARY}`, optionSections(), 28);
}

/** Horovod chooses its flags by finding "OpenRTE" here. */
export function versionText(): string {
  return `mpirun (orte-ts, OpenRTE-compatible) ${manifest.version}\n`;
}
