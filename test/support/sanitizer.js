// A copy of the project whose C code is built with AddressSanitizer and UndefinedBehaviorSanitizer.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { needs } from './needs.js';
import { copyProject } from './project-copy.js';
import { run, useScratch } from './run.js';

/**
 * Call in a `describe`. `.root` is the copy, `.env` sends the sanitizers' reports to `.reports()`, and `.preload`
 * is the LD_PRELOAD that a process needs to load the copy's addons.
 */
export function useSanitizedCopy() {
  needs('sanitizer');
  const scratch = useScratch();
  const copy = {
    reports: () =>
      readdirSync(scratch.path)
        .filter((name) => name.startsWith('report.'))
        .map((name) => readFileSync(`${scratch.path}/${name}`, 'utf8')),
  };
  before(async () => {
    copy.root = copyProject(`${scratch.path}/project`);
    copy.preload = execFileSync('cc', ['-print-file-name=libasan.so'], { encoding: 'utf8' }).trim();
    // Node and the shell free nothing at exit, and tests crash ranks on purpose.
    const options = `log_path=${scratch.path}/report:detect_leaks=0:handle_segv=0`;
    copy.env = { ASAN_OPTIONS: options, UBSAN_OPTIONS: options };
    const env = { ...copy.env, CC: 'cc -g -fsanitize=address,undefined' };
    const { status, stderr } = await run([process.execPath, 'scripts/build.js'], { cwd: copy.root, env });
    expect(status, stderr).to.equal(0);
  });
  return copy;
}
