// Messages and the manual must not send the reader to an option, parameter or page that does not exist.

import { expect } from 'chai';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { TOOLS } from '../../scripts/man-pages.js';
import { allOptions } from '../../src/cli/options/scan.ts';
import { UNSUPPORTED } from '../../src/cli/options/table.ts';
import { NEEDLESS, PARAM_GROUPS, SYNONYMS } from '../../src/core/params/index.ts';
import { ROOT } from '../support/run.js';

/** By program: the options of other programs that the text names. */
const OTHER_OPTIONS = {
  npm: '--force --global --ignore-scripts --silent',
  node: '--inspect',
  gdb: '--args',
  cmake: '--build --test-dir',
  orted: '--call',
  flux: '--rank',
  find: '-prune -user',
  ls: '-ldn',
  slurm:
    '--gpus --gpus-per-node --gpus-per-task --gres --no-kill --nodelist --nodes --ntasks --ntasks-per-node --signal',
  gridEngine: '-cwd -inherit',
  ourTests: '--grep --scale',
};
/** Parameters of Open MPI's library, and shell variables that look like ours. */
const OTHER_PARAMS = /^(accelerator|o?mpi_\w+|orte_(command|libraries|node|payload))$/;

const OPTION = /((?<=[ `(])--[a-z]|(?<=[ `])-[a-z]{2})[a-z-]*[a-z](?![\w(-]|\.\w)/g;
const PARAM =
  /(?<=--mca )(?!and )[a-z]\w+|(?<=[ `(])(btl|errmgr|hwloc|iof|mca|odls|orte|plm|ras|rmaps|routed)_\w*[a-z]\b/g;

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const undashed = (flag) => flag.replace(/^--?/, '');

const pages = ['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')];
const sources = [...filesIn('src', '.ts'), ...filesIn('tools', '.ts')];

/** Each match in a page, or in a source file outside its comments, that `exists` does not know. */
function findUnknown(pattern, exists) {
  const texts = [
    ...pages.map((path) => [path, read(path)]),
    ...sources.map((path) => [path, read(path).replace(/^\s*(\/\/|\/?\*).*/gm, '')]),
  ];
  return texts.flatMap(([path, text]) =>
    (text.match(pattern) ?? []).filter((name) => !exists(name)).map((name) => `${path}: ${name}`),
  );
}

function anchorsOf(page) {
  const headings = read(page).match(/(?<=^#+ ).*/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe('the names in messages and the manual', () => {
  it('are options that exist', () => {
    const ofTools = Object.keys(TOOLS).flatMap((name) => read(`man/${name}.1`).match(/^\\fB.*/gm) ?? []);
    const lists = [
      ...allOptions().map(({ flags }) => flags),
      ...UNSUPPORTED.map(([flags]) => flags),
      ...ofTools.map((term) => term.replace(/\\f.|\\|,/g, '')),
      ...Object.values(OTHER_OPTIONS),
    ];
    const known = new Set(lists.flatMap((flags) => flags.split(' ')).map(undashed));
    expect(findUnknown(OPTION, (flag) => known.has(undashed(flag)))).to.eql([]);
  });

  it('are MCA parameters that exist', () => {
    const known = new Set([
      ...Object.values(PARAM_GROUPS).flatMap(Object.keys),
      ...SYNONYMS.keys(),
      ...NEEDLESS.flatMap(([names]) => names.split(' ')),
    ]);
    expect(findUnknown(PARAM, (name) => known.has(name) || OTHER_PARAMS.test(name))).to.eql([]);
  });

  it('are links to files and headings that exist', () => {
    const isBroken = (page, link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return true;
      return anchor !== undefined && !anchorsOf(target).includes(anchor);
    };
    const broken = pages.flatMap((page) => {
      const links = read(page).match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
      return links.filter((link) => isBroken(page, link)).map((link) => `${page}: ${link}`);
    });
    expect(broken).to.eql([]);
  });
});
