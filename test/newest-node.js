// `npm run test:newest-node`: builds a copy of the project with conda-forge's newest long-term release of
// Node.js, and runs the quick tests there. It needs micromamba.

import { spawnSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { installPrefix } from './interop/libraries.js';
import { copyProject } from './support/project-copy.js';

const MAJOR = 26;

const bin = `${installPrefix(`node-${MAJOR}`, [`nodejs=${MAJOR}`])}/bin`;
const scratch = mkdtempSync('/var/tmp/orte-ts-test-');
chmodSync(scratch, 0o755);
try {
  const cwd = copyProject(`${scratch}/project`);
  const env = { ...process.env, PATH: `${bin}:${process.env.PATH}` };
  const script = 'node --version && node scripts/build.js && node scripts/test.js --quick --reporter dot';
  process.exitCode = spawnSync('sh', ['-c', script], { cwd, env, stdio: 'inherit' }).status ?? 1;
} finally {
  rmSync(scratch, { recursive: true });
}
