// Our reading of ssh_config against OpenSSH's own, which `ssh -G` prints.

import { expect } from 'chai';
import fc from 'fast-check';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { Files } from '../../src/core/files.ts';
import { readDirectives } from '../../src/plm/ssh/arguments.ts';
import { resolveConfig } from '../../src/plm/ssh/config.ts';
import { needs } from '../support/needs.js';
import { useScratch } from '../support/run.js';

const NAMES = ['a', 'b1', 'B2', 'c.example'];
const one = (...values) => fc.constantFrom(...values);
const some = (item, separator) =>
  fc.array(item, { minLength: 1, maxLength: 3 }).map((all) => all.join(separator));
const negatable = (item) => fc.tuple(one('', '', '!'), item).map((parts) => parts.join(''));

const hostPattern = negatable(one(...NAMES, '*', 'b?', '*.example', 'real*', 'b2'));
const userPattern = negatable(one('ann', 'b*', '*', userInfo().username));
const criterion = negatable(
  fc.oneof(
    fc.tuple(one('host', 'originalhost', 'Host'), some(hostPattern, ',')).map((parts) => parts.join(' ')),
    fc.tuple(one('user', 'localuser'), some(userPattern, ',')).map((parts) => parts.join(' ')),
    one('final', 'canonical'),
  ),
);
const setting = fc
  .tuple(
    one('', '  ', '\t'),
    fc.oneof(
      fc.tuple(one('User', 'user'), one('ann', 'bob', '"ann"', "'bob'")),
      fc.tuple(one('Port', 'PORT'), one('22', '2201', '2202')),
      fc.tuple(one('HostName', 'Hostname'), one('real', 'Real-%h', '%h.example', 'b1')),
      fc.tuple(one('IdentityFile'), one('/k1', '/k2', '"/k 3"', '/k\\ 4', '/k#5')),
    ),
    one(' ', '=', ' = ', '\t'),
    one('', ' ', '\r', ' # why'),
  )
  .map(([indent, [keyword, value], separator, end]) => indent + keyword + separator + value + end);
const line = fc.oneof(
  { weight: 5, arbitrary: setting },
  { weight: 2, arbitrary: some(hostPattern, ' ').map((patterns) => `Host ${patterns}`) },
  { weight: 2, arbitrary: some(criterion, ' ').map((criteria) => `Match ${criteria}`) },
  one('Match all', 'Match final all', '', '# Port 1'),
);

describe('ssh_config, beside OpenSSH', () => {
  needs('cluster');
  const scratch = useScratch();

  async function agree(args, name) {
    const printed = execFileSync('ssh', ['-G', '-T', ...args, name], { encoding: 'utf8' });
    const theirs = (keyword) =>
      [...printed.matchAll(new RegExp(`^${keyword} (.*)`, 'gm'))].map((match) => match[1]);
    const config = resolveConfig(
      await readDirectives(args, scratch.path, new Files()),
      { name },
      userInfo().username,
    );
    expect(config.opaque).to.equal(undefined);
    expect([config.hostName, config.user, config.options.get('port')?.[0] ?? '22']).to.eql(
      ['hostname', 'user', 'port'].flatMap(theirs),
    );
    expect(config.options.get('identityfile') ?? []).to.eql(
      theirs('identityfile').filter((path) => path[0] === '/'),
    );
  }

  it('agrees on random files with Host, Match and Include', async () => {
    mkdirSync(`${scratch.path}/parts`);
    const include = one(
      `Include ${scratch.path}/parts/*.conf`,
      `Include ${scratch.path}/parts/2.conf /absent`,
    );
    const file = (item) => fc.array(item, { maxLength: 12, size: 'max' }).map((lines) => lines.join('\n'));
    const main = file(fc.oneof({ weight: 8, arbitrary: line }, include));
    const args = fc.subarray([['-p', '2203'], ['-lcat'], ['-oHostName=other'], ['-qo', 'User bob']], {
      maxLength: 2,
    });
    const property = fc.asyncProperty(
      main,
      file(line),
      file(line),
      args,
      one(...NAMES),
      (text, first, second, args, name) => {
        writeFileSync(`${scratch.path}/config`, text);
        writeFileSync(`${scratch.path}/parts/1.conf`, first, { mode: 0o600 });
        writeFileSync(`${scratch.path}/parts/2.conf`, second, { mode: 0o600 });
        return agree([...args.flat(), '-F', `${scratch.path}/config`], name);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
