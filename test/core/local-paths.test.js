import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { LocalPaths } from '../../src/core/local-paths.ts';
import { useScratch } from '../support/run.js';

const mount = (device, point, type) => `1 1 ${device} / ${point} rw shared:1 - ${type} source rw\n`;

describe('paths that cannot be on a dead mount', () => {
  const scratch = useScratch();
  let top, table;

  before(() => {
    top = realpathSync(scratch.path);
    for (const folder of ['nfs', 'my share', 'disk', 'memory', 'bound', 'plain'])
      mkdirSync(`${top}/${folder}`);
    writeFileSync(`${top}/plain/file`, '');
    execFileSync('mkfifo', [`${top}/plain/pipe`]);
    const links = {
      near: 'file',
      far: '../nfs/file',
      farther: `${top}/plain/far`,
      loop: 'loop',
      in: '../memory',
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, `${top}/plain/${name}`);
    table =
      mount('0:50', `${top}/nfs`, 'nfs4') +
      mount('0:51', `${top}/nfs/below`, 'tmpfs') +
      mount('0:52', `${top}/my\\040share`, 'fuse.sshfs') +
      mount('8:17', `${top}/disk`, 'ext4') +
      mount('0:53', `${top}/memory`, 'tmpfs') +
      mount('8:1', `${top}/bound`, 'ext4');
  });

  const localAmong = (names, root = mount('8:1', '/', 'ext4')) =>
    names.filter((name) => new LocalPaths(root + table).has(`${top}/${name}`));

  it('are on the root disk or in memory, whether or not they exist', () => {
    const names = [
      'plain/file',
      'plain/none/deeper',
      'plain/near',
      'memory/x',
      'bound/x',
      './plain/../memory/',
    ];
    expect(localAmong(names)).to.eql(names);
  });

  it('pass through no other mount, by name, by a link or by a parent', () => {
    const direct = ['nfs', 'nfs/below/x', 'nfs/../plain', 'my share/x', 'disk/x'];
    expect(localAmong([...direct, 'plain/far', 'plain/farther', 'plain/in/../nfs'])).to.eql([]);
  });

  it('are not named pipes, loops of links or relative', () => {
    expect(localAmong(['plain/pipe', 'plain/loop'])).to.eql([]);
    expect(new LocalPaths(mount('8:1', '/', 'ext4')).has('etc')).to.equal(false);
  });

  it('are not looked for among thousands of mounts', () => {
    const withMounts = (count) =>
      mount('8:1', '/', 'ext4') + mount('0:60', '/run/pod', 'tmpfs').repeat(count);
    expect(localAmong(['plain/file'], withMounts(1000))).to.eql(['plain/file']);
    expect(localAmong(['plain/file'], withMounts(5000))).to.eql([]);
  });

  it('do not exist where the root itself is on the network, or is not listed', () => {
    expect(localAmong(['plain/file', 'memory/x'], mount('0:40', '/', 'nfs'))).to.eql([]);
    expect(localAmong(['plain/file'], '')).to.eql([]);
  });
});
