// The tests of the shepherd and the rank addon, once more under the sanitizers. See rank/verbs.slow.test.js for verbs.

import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { run } from '../support/run.js';
import { useSanitizedCopy } from '../support/sanitizer.js';

describe('under AddressSanitizer', function () {
  this.timeout(300_000);
  const copy = useSanitizedCopy();

  async function passes(binary, files, env) {
    expect(readFileSync(`${copy.root}/dist/${binary}`).includes('__asan_init')).to.equal(true);
    const mocha = [
      process.execPath,
      'node_modules/mocha/bin/mocha.js',
      ...files.map((name) => `test/${name}.test.js`),
    ];
    const { status, stdout } = await run(mocha, {
      cwd: copy.root,
      env: { ...copy.env, ...env },
      timeout: 280_000,
    });
    expect(copy.reports()).to.eql([]);
    expect(status, stdout).to.equal(0);
  }

  it('the shepherd passes its tests', () =>
    passes('daemon/shepherd', [
      'launch/exit-status',
      'launch/stdio',
      'launch/descendants',
      'launch/environment',
    ]));

  it('the rank addon passes its tests', () =>
    passes('rank/system.node', ['rank/contract'], { LD_PRELOAD: copy.preload }));
});
