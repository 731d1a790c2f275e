// `npm test`: installs what the tests need where it may, runs them, and lists what had to be skipped.
// With --quick, only those that need no root, cluster, guest or MPI. Other arguments go to mocha.

import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installLibrary } from '../test/interop/libraries.js';
import { hasMicromamba, install, PACKAGES } from '../test/support/needs.js';
import { ROOT } from '../test/support/run.js';

/** Many tests wait for timers, so somewhat more files than cores can run at once. */
const FILES_AT_ONCE = 3;

const quick = process.argv.includes('--quick');
const mochaArgs = process.argv.slice(2).filter((arg) => arg !== '--quick');
const inRoot = { cwd: ROOT, stdio: 'inherit' };

if (!quick) {
  install(Object.values(PACKAGES).flat());
  // Here, so that no two test files install one library at once.
  if (hasMicromamba()) for (const name of ['openmpi5', 'mpich5', 'impi']) installLibrary(name);
  // The verbs addon may have become buildable.
  if (spawnSync(process.execPath, ['scripts/build.js', '--if-stale'], inRoot).status !== 0) process.exit(1);
}

const isSlow = (name) => name.endsWith('.slow.test.js');
const names = readdirSync(join(ROOT, 'test'), { recursive: true })
  .filter((name) => name.endsWith('.test.js'))
  .sort();
// The longest go first, so that the quick ones fill the gaps at the end.
const isLongest = (name) => /verbs.*\.slow/.test(name);
names.sort((a, b) => isLongest(b) - isLongest(a));
const files = [...(quick ? [] : names.filter(isSlow)), ...names.filter((name) => !isSlow(name))].map(
  (name) => `test/${name}`,
);

const scratch = mkdtempSync(join(tmpdir(), 'orte-ts-test-'));
const skips = join(scratch, 'skips');
const mocha = [
  'node_modules/mocha/bin/mocha.js',
  '--parallel',
  '--jobs',
  `${FILES_AT_ONCE}`,
  '--forbid-only',
  ...mochaArgs,
  ...files,
];
const { status } = spawnSync(process.execPath, mocha, {
  ...inRoot,
  env: { ...process.env, ORTE_TEST_SKIPS: skips },
});
if (existsSync(skips)) console.log(`Skipped:\n${readFileSync(skips, 'utf8').replace(/^(?=.)/gm, '  ')}`);
rmSync(scratch, { recursive: true });
process.exit(status ?? 1);
