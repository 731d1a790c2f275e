// Writes the man pages and docs/options.md from the tables that the parser and --help use: `npm run docs`.

import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import {
  optionSections,
  PARAM_SUMMARY,
  paramSections,
  SUMMARY,
  SYNOPSIS,
  VARIABLE_SUMMARY,
  variableSections,
} from '../src/cli/options/help.ts';
import { UNSUPPORTED } from '../src/cli/options/table.ts';
import { SYNONYMS } from '../src/core/params/index.ts';
import { list, manPage, roff, toolPage, TOOLS } from './man-pages.js';

const PARTS =
  'A lone colon starts another part of the same job. Each part has its own -np, -H, --hostfile, --wdir, ' +
  '--path and -env, and -x holds from its part on. Every other option holds for the whole job. ' +
  'An appfile has a part on each line; quotes group words and # starts a comment, but no shell reads it.';

const PARAM_RULES =
  'A parameter that is not listed reaches the ranks as OMPI_MCA_KEY, as do those of the transports. If it ' +
  "belongs to Open MPI's runtime (orte_, plm_, rmaps_ and so on), mpirun warns that it has no effect. " +
  "Open MPI 5's prte_ and plm_ssh_ are read as orte_ and plm_rsh_.";

const EXAMPLES = [
  ['mpirun -np 4 ./app', 'Four ranks on this host, each bound to a quarter of its cores.'],
  ['mpirun -H a:8,b:8 ./app', 'Eight ranks on each of two hosts.'],
  ['mpirun --hostfile hosts --map-by ppr:1:socket:PE=16 ./app', 'A rank of 16 cores on each package.'],
  ['mpirun -np 1 ./master : -np 15 ./worker', 'Two programs in one MPI_COMM_WORLD.'],
  ["mpirun --dry-run --topology 'package:2 core:4' -H a,b -N 2 ./app", 'Draw a map, and contact no host.'],
];

const STATUSES = [
  ['0', 'Every rank exited 0, and no output was lost.'],
  ['N', "The first failing rank's exit code, or the code given to MPI_Abort."],
  ['110', 'The job ran past --timeout.'],
  ['126, 127', 'The program was not executable, or not found.'],
  ['128 + N', 'Signal N ended the first failing rank, or was sent to mpirun.'],
];

const unsupported = () =>
  UNSUPPORTED.map(([flags, advice]) => [
    flags.replaceAll(' ', ', '),
    `${advice[0].toUpperCase()}${advice.slice(1)}.`,
  ]);
const synonyms = () =>
  [...SYNONYMS].map(([synonym, [name, value]]) => [synonym, value ? `${name} ${value}` : name]);

function mpirunPage() {
  const sections = (all) => all.flatMap(([title, rows]) => [`.SS ${roff(title)}`, ...list(rows)]);
  const lines = [
    `.SH SYNOPSIS\n${SYNOPSIS.map(roff).join('\n.br\n')}`,
    `.SH DESCRIPTION\n${roff(SUMMARY)}\n.PP\n${roff(PARTS)}`,
    ...['.SH OPTIONS', ...sections([...optionSections(), ['Not supported', unsupported()]])],
    ...[
      `.SH MCA PARAMETERS\n${roff(PARAM_SUMMARY)}\n.PP\n${roff(PARAM_RULES)}`,
      ...sections(paramSections()),
    ],
    ...[`.SH ENVIRONMENT\n${roff(VARIABLE_SUMMARY)}`, ...sections(variableSections())],
    ...['.SH EXIT STATUS', ...list(STATUSES)],
    ...['.SH EXAMPLES', ...list(EXAMPLES)],
  ];
  return manPage(['mpirun', 'mpiexec'], 'start the ranks of an MPI program', lines, 'placement.md');
}

function optionsPage() {
  // Options, variables, paths and patterns are set as code, which also keeps Markdown from reading them.
  const CODE = /(?<=^|[\s(])(?:--?[a-zA-Z]|:[a-zA-Z]|\S*[_*<[~^%=/#]|\w+:\w)\S*?(?=[,.;:)]?(?:\s|$))/g;
  const prose = (text) =>
    text
      .split(/((?<=\s)'[^']+'|"[^"]+")/)
      .map((piece, index) => (index % 2 ? `\`${piece.slice(1, -1)}\`` : piece.replace(CODE, '`$&`')))
      .join('');
  const code = (terms) =>
    terms
      .split(', ')
      .map((term) => `\`${term}\``)
      .join(', ');
  const bullets = (rows) => rows.map(([term, text]) => `- **${code(term)}**\\\n  ${prose(text)}`).join('\n');
  const sections = (all) => all.flatMap(([title, rows]) => [`### ${title}`, bullets(rows)]);
  const table = (heads, rows) =>
    [heads, ['---', '---'], ...rows.map((row) => row.map(code))]
      .map((row) => `| ${row.join(' | ')} |`)
      .join('\n');
  const blocks = [
    '<!-- Written by scripts/generate-docs.js from src/cli/options/ and src/core/params/. -->',
    '# Options of mpirun',
    `\`\`\`\n${SYNOPSIS.join('\n')}\n\`\`\``,
    `${SUMMARY} [Placement](placement.md) explains hostfiles, slots and binding, and [Output](output.md) explains the forms of output.`,
    prose(PARTS),
    ...['## Examples', bullets(EXAMPLES)],
    ...['## Options', ...sections(optionSections())],
    ...['### Not supported', bullets(unsupported())],
    ...['## MCA parameters', prose(PARAM_SUMMARY), prose(PARAM_RULES), ...sections(paramSections())],
    ...['### Other names', table(['Name', 'Stands for'], synonyms())],
    ...['## Variables', prose(VARIABLE_SUMMARY), ...sections(variableSections())],
    ...['## Exit status', bullets(STATUSES)],
  ];
  return blocks.join('\n\n');
}

/** The text of each generated file, by its absolute path. */
export async function generateDocs() {
  const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
  const filepath = at('docs/options.md');
  return {
    [at('man/mpirun.1')]: mpirunPage(),
    [at('man/mpiexec.1')]: '.so man1/mpirun.1\n',
    ...Object.fromEntries(Object.keys(TOOLS).map((name) => [at(`man/${name}.1`), toolPage(name)])),
    [filepath]: await format(optionsPage(), { ...(await resolveConfig(filepath)), filepath }),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(await generateDocs())) writeFileSync(path, text);
