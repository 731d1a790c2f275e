// Holds the option table against the --help of the other launchers.

import { expect } from 'chai';
import { allOptions, spellingsOf } from '../../src/cli/options/scan.ts';
import { UNSUPPORTED } from '../../src/cli/options/table.ts';
import { LIBRARIES } from '../interop/libraries.js';
import { needs } from '../support/needs.js';
import { run } from '../support/run.js';

const { openmpi41, openmpi5, mpich5, impi } = LIBRARIES;

/** Each launcher's help, and the fewest options that it must be seen to list. */
const HELPS = {
  'Open MPI 4': [[openmpi41.launcher, '--allow-run-as-root', '--help', 'all'], 100],
  'Open MPI 5': [[`${openmpi5.prefix}/bin/prterun`, '--help'], 40],
  Hydra: [[mpich5.launcher, '--help'], 40],
  'Intel MPI': [[impi.launcher, '--help'], 40],
};

/** The options at the start of a line or of a table's row, in any of their spellings. */
function optionsIn(help) {
  // A table breaks a long name after a dash, and goes on in the next row.
  const unbroken = help.replace(/("--[\w-]+-) +\|.*\n\| ([\w-]+)/g, '$1$2');
  const lists = unbroken.match(/^[ |]*("?--?[a-z][\w-]*"?( ?(\||,|\/|or) ?)?)+/gim);
  return [
    ...new Set(
      lists.flatMap((list) => [...list.matchAll(/(?<![\w-])--?([a-z][\w-]*)/gi)].map(([, name]) => name)),
    ),
  ];
}

describe('the option table', () => {
  needs('openmpi', 'conda');
  const refused = UNSUPPORTED.flatMap(([flags]) => flags.split(' ').map((flag) => flag.replace(/^--?/, '')));
  const spellings = spellingsOf(allOptions());

  for (const [launcher, [argv, fewest]] of Object.entries(HELPS))
    it(`obeys, or names with advice, every option of ${launcher}`, async () => {
      const { stdout, stderr } = await run(argv, { env: impi.env });
      const listed = optionsIn(stdout + stderr);
      expect(listed.length).to.be.at.least(fewest);
      expect(listed.filter((name) => !spellings.has(name) && !refused.includes(name))).to.deep.equal([]);
    });

  it('refuses nothing that it also obeys', () => {
    expect(refused.filter((name) => spellings.has(name))).to.deep.equal([]);
  });
});
