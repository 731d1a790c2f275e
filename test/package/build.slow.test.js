import { expect } from 'chai';
import { appendFileSync, statSync, writeFileSync } from 'node:fs';
import { copyProject } from '../support/project-copy.js';
import { run, useScratch } from '../support/run.js';

describe('the build', function () {
  this.timeout(180_000);
  const scratch = useScratch();

  it('is made again only when the lock file has changed, and says what it skipped', async () => {
    const cwd = copyProject(`${scratch.path}/project`);
    const CC = `${scratch.path}/cc-without-verbs`;
    writeFileSync(CC, '#!/bin/sh\ncase "$*" in *-libverbs*) exit 1 ;; esac\nexec cc "$@"\n', { mode: 0o755 });
    async function build() {
      const { status, stderr } = await run([process.execPath, 'scripts/build.js', '--if-stale'], {
        cwd,
        env: { CC },
      });
      expect(status, stderr).to.equal(0);
      return { stderr, made: statSync(`${cwd}/dist/daemon/build.json`).mtimeMs };
    }
    const first = await build();
    expect(first.stderr).to.match(/^orte-ts: built without the verbs transport: it needs the headers .*\n$/);
    expect((await build()).made).to.equal(first.made);
    appendFileSync(`${cwd}/package-lock.json`, '\n');
    expect((await build()).made).to.be.above(first.made);
  });
});
