// Compiles a folder of C. Warnings are errors only under CI, so that another compiler's do not stop a user.

import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const [CC, ...CC_FLAGS] = (process.env.CC || 'cc').trim().split(/\s+/);

export const runCompiler = (args) => promisify(execFile)(CC, [...CC_FLAGS, ...args]);

/** `flags` come last, so they may name libraries. */
export async function compileC(folder, output, flags) {
  const sources = readdirSync(folder)
    .filter((name) => name.endsWith('.c'))
    .map((name) => join(folder, name));
  const warnings = ['-Wall', '-Wextra', ...(process.env.CI ? ['-Werror'] : [])];
  const { stderr } = await runCompiler([
    '-std=gnu11',
    '-O2',
    ...warnings,
    ...sources,
    '-o',
    output,
    ...flags,
  ]);
  process.stderr.write(stderr);
}
