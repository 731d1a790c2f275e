// Where a spawn's children go, and what they are told.

import { expect } from 'chai';
import { nextWorld } from '../../src/hnp/worlds.ts';
import { givenEnvironment } from '../../src/odls/rank-environment.ts';
import { pmiSpawnRequest } from '../../src/pmi/spawn.ts';
import { placeSpawn } from '../../src/rmaps/already-launched.ts';
import { place } from '../../src/rmaps/index.ts';
import { machinesFor, parse, ranksOf, withFiles } from '../rmaps/plan.js';

/** A job that runs on hosts of four cores. */
function launch(line) {
  const request = parse(`${line} p`).request.placement;
  const idle = machinesFor(request, { '*': 'core:4' });
  const placement = place(request, idle);
  const ranks = ranksOf(placement, idle);
  const machines = idle.map((machine) => ({
    ...machine,
    busy: ranks.filter(({ host }) => host === machine.name).length,
  }));
  return { request, placement, machines };
}

/** The children of an MPICH program that spawns with these info keys. */
function spawn(line, size, keys = {}, cwd = '/') {
  const { request, machines } = launch(line);
  const [app] = pmiSpawnRequest([{ argv: ['child'], size, info: new Map(Object.entries(keys)) }], []).apps;
  return ranksOf(placeSpawn(request, [{ ...app, cwd }], machines), machines);
}

const hostsOf = (ranks) => ranks.map(({ host }) => host).join(' ');

describe('a spawn', () => {
  const job = '-H a:4,b:4 -np 1';

  it('goes round the hosts if the job did, or if its map_by key says so', () => {
    expect(hostsOf(spawn(job, 3))).to.equal('a a a');
    expect(hostsOf(spawn(`${job} --map-by node`, 3))).to.equal('a b a');
    expect(hostsOf(spawn(job, 3, { map_by: 'node' }))).to.equal('a b a');
    expect(hostsOf(spawn(`${job} --map-by node`, 3, { map_by: 'slot' }))).to.equal('a a a');
  });

  it('obeys npernode', () => {
    expect(hostsOf(spawn(job, 4, { npernode: '2' }))).to.equal('a a b b');
  });

  it('obeys bind_to', () => {
    const cpusOf = (bindTo) => spawn(job, 2, { host: 'b', bind_to: bindTo }).map(({ cpus }) => cpus ?? null);
    expect(cpusOf('core')).to.eql([[0], [1]]);
    expect(cpusOf('none')).to.eql([null, null]);
  });

  it("reads a hostfile from the parent's directory", () => {
    const ranks = withFiles({ few: 'b slots=2\n' }, (cwd) => spawn(job, 2, { hostfile: 'few' }, cwd));
    expect(hostsOf(ranks)).to.equal('b b');
  });

  it('names the key that it cannot read', () => {
    expect(() => spawn(job, 1, { map_by: 'nowhere' })).to.throw('the map_by key');
  });

  it("puts its own prefix on the children's paths, in place of the job's", () => {
    const given = givenEnvironment({ PATH: '/bin' }, { prefix: '/job' }, { env: [], prefix: '/own' });
    expect(given).to.eql({ PATH: '/own/bin:/bin', LD_LIBRARY_PATH: '/own/lib' });
  });
});

describe('the universe', () => {
  it('is as large in a spawned world as in the first', () => {
    const { request, placement, machines } = launch('-H a:4,b:4 -np 2');
    const first = nextWorld({ worlds: [], count: 0 }, 'secret', [{}], placement);
    const children = placeSpawn(request, [{ size: 1, hosts: 'b' }], machines);
    const second = nextWorld({ worlds: [first], count: 2 }, 'secret', [{}], children);
    expect([first.universeSize, second.universeSize]).to.eql([8, 8]);
  });

  const openings = {
    '-np 4': true,
    '-hosts a,b -np 1': true,
    '-np 1': false,
    '-H a:2 -np 2': false,
    '-usize 4 -np 4': false,
  };
  for (const [line, isOpen] of Object.entries(openings))
    it(`is ${isOpen ? 'open' : 'closed'} under ${line}`, () => {
      expect(launch(line).placement.isUniverseOpen).to.equal(isOpen);
    });
});
