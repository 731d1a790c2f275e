import { expect } from 'chai';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readdirSync, symlinkSync, utimesSync } from 'node:fs';
import { basename } from 'node:path';
import { cacheEntries } from '../../src/plm/bootstrap/cache-layout.ts';
import { pruneDaemonCache } from '../../src/plm/daemon-cache.ts';
import { start, useScratch } from '../support/run.js';

describe('pruning the cache of daemons', () => {
  const scratch = useScratch();

  it('removes only what is old, unused and really in the cache', async () => {
    const [root, outside, linkedRoot] = ['cache', 'outside', 'linked'].map(
      (name) => `${scratch.path}/${name}`,
    );
    const old = ['daemon-old', 'incoming.left', 'node-v20.0.0-old'];
    const kept = ['daemon-busy', ...Object.values(cacheEntries('now')), 'notes'];
    for (const entry of [...old, ...kept]) mkdirSync(`${root}/${entry}`, { recursive: true });
    copyFileSync('/bin/cat', `${root}/daemon-busy/cat`);
    for (const entry of [...old, ...kept]) utimesSync(`${root}/${entry}`, 0, 0);
    mkdirSync(`${root}/incoming.now`);
    mkdirSync(`${outside}/daemon-old`, { recursive: true });
    symlinkSync(outside, `${root}/daemon-link`);
    symlinkSync(outside, `${root}/daemon-old/link`);
    symlinkSync(outside, linkedRoot);
    const busy = start([`${root}/daemon-busy/cat`, '/dev/zero']);
    await once(busy.child.stdout, 'data');
    busy.child.stdout.pause();

    const prune = (dryRun) => {
      const reported = [];
      const roots = [root, linkedRoot, `${scratch.path}/absent`];
      pruneDaemonCache({ keepId: 'now', dryRun, roots, report: (path) => reported.push(basename(path)) });
      return reported;
    };
    try {
      expect(prune(true)).to.have.members(old);
      expect(prune(false)).to.have.members(old);
    } finally {
      busy.child.stdout.destroy();
      busy.child.kill();
    }
    expect(readdirSync(root)).to.have.members([...kept, 'daemon-link', 'incoming.now']);
    expect(existsSync(`${outside}/daemon-old`)).to.equal(true);
  });
});
