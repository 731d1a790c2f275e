import { expect } from 'chai';
import { readdirSync, readFileSync } from 'node:fs';
import { generateDocs } from '../../scripts/generate-docs.js';
import { TOOLS } from '../../scripts/man-pages.js';
import { allOptions } from '../../src/cli/options/scan.ts';
import { needs } from '../support/needs.js';
import { ROOT, run } from '../support/run.js';

describe('the reference of options', () => {
  it('is what the tables give now', async () => {
    for (const [path, text] of Object.entries(await generateDocs()))
      expect(readFileSync(path, 'utf8') === text, `${path} is stale; run "npm run docs"`).to.equal(true);
  });

  it('is listed page by page in package.json, since npm links no others', () => {
    const { man } = JSON.parse(readFileSync(`${ROOT}/package.json`, 'utf8'));
    expect(man).to.have.members(readdirSync(`${ROOT}/man`).map((name) => `man/${name}`));
  });

  describe('as a man page', () => {
    needs('man');

    for (const name of Object.keys(TOOLS))
      it(`of ${name} has every option of its --help`, async () => {
        const page = await run(['man', '--warnings', '-l', `${ROOT}/man/${name}.1`]);
        const help = await run([`${ROOT}/bin/${name}`, '--help']);
        expect(page.stderr).to.equal('');
        for (const word of [name, ...(help.stdout.match(/--[\w-]+/g) ?? [])])
          expect(page.stdout).to.include(word);
      });

    it('shows every option, with no warning', async () => {
      const { stdout, stderr } = await run(['man', '--warnings', '-l', `${ROOT}/man/mpirun.1`], {
        env: { MANWIDTH: '120' },
      });
      expect(stderr).to.equal('');
      for (const { flags } of allOptions())
        expect(stdout.replace(/\s+/g, ' ')).to.include(flags.replaceAll(' ', ', '));
    });
  });
});
