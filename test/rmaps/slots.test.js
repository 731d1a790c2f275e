// Slots and mapping, beyond the golden cases. Unless a test says otherwise, every host has two cores.

import { expect } from 'chai';
import fc from 'fast-check';
import { pack, unpack } from 'msgpackr';
import { place } from '../../src/rmaps/index.ts';
import { hostsIn, machinesFor, parse, plan } from './plan.js';

const files = {
  two: 'a slots=2\nb slots=2\nc slots=2\n',
  bare: 'a\nb\n',
  capped: 'a slots=2 max_slots=2\nb max_slots=2\nc slots=2\n',
  mixed: 'a slots=1\nb\n',
  long: 'a.example.org slots=1\nb.example.org slots=1\n',
};

function placementOf(line, shapes) {
  const { placement } = parse(line, { files }).request;
  return place(placement, machinesFor(placement, shapes));
}

describe('slots and mapping', () => {
  for (const [line, hosts] of [
    ['p', 'head head'],
    ['-np 0 p', 'head head'],
    ['--hostfile bare p', 'a a b b'],
    ['--hostfile bare -np 7 p', 'a a a a b b b'],
    ['--hostfile bare --mca orte_set_default_slots 3 p', 'a a a b b b'],
    ['--hostfile mixed -np 5 p', 'a b b b b'],
    ['-H a -H b p', 'a b'],
    ['-H a:*,b:1 p', 'a a b'],
    ['-H head,localhost -np 2 p', 'head head'],
    ['--hostfile two -H c,a -np 4 p', 'c c a a'],
    ['--hostfile two -H b:3 --oversubscribe p', 'b b b'],
    ['--hostfile two -H b:9,a:9 -np 3 p', 'b b a'],
    ['--hostfile bare -H b:3 p', 'b b b'],
    ['--hostfile two -H ^b p', 'a a c c'],
    ['--hostfile two -H !^a,b p', 'c c'],
    ['--hostfile two -H +n2,+n0 p', 'c a'],
    ['--hostfile long -H B p', 'b.example.org'],
    ['--default-hostfile two -np 3 p', 'a a b'],
    ['--default-hostfile two -H z:1 p', 'z'],
    ['-H a:1,b:3 --map-by node --oversubscribe -np 7 p', 'a b a b a b a'],
    ['-H a:2,b:2 --map-by node --rank-by slot -np 3 p', 'a a b'],
    ['-H a,b -N 2 --map-by node p', 'a b a b'],
    ['--hostfile two -H a -np 1 p : -np 4 q', 'a a b b c'],
    ['-H a,b -np 3 p : -np 3 q', 'a a a b b b'],
    ['-H a:1 -np 1 p : -H a:1 -np 1 q', 'a a'],
    ['--hostfile two --map-by node -np 1 p : -np 2 q', 'a a b'],
    ['--hostfile two -N 1 -np 1 p : -np 2 q', 'a b c'],
    ['--hostfile two -N 1 -np 3 p : -np 3 q', 'a b c a b c'],
    ['--hostfile two -N 1 p : q', 'a b c a b c'],
    ['--map-by seq:file=two p', 'a b c'],
    ['-H a p', 'a'],
    ['--hostfile two -H a p', 'a'],
    // The examples of Open MPI's manual that the program itself refuses.
    ['-H a,b -npernode 2 p', 'a a b b'],
    ['--hostfile capped --oversubscribe -np 8 p', 'a a b b c c c c'],
    ['-H a -np 1 p : -H b,c -np 2 q', 'a b c'],
    // Hydra's options go round the hosts.
    ['-hosts a,b -n 5 p', 'a b a b a'],
    ['-f bare -n 3 p', 'a b a'],
    ['-f two --oversubscribe -n 8 p', 'a a b b c c a a'],
    ['-hosts a,b -ppn 2 -n 6 p', 'a a b b a a'],
    ['-hosts a:1,b:1 -ppn 2 p', 'a a b b'],
    ['-hosts a,b -ppn 3 p', 'a a a b b b'],
    ['-hosts a,b -ppn 2 -n 1 p : -n 1 p : -n 1 p', 'a a b'],
  ])
    it(`${line} gives ${hosts}`, () => expect(hostsIn(line, { files })).to.equal(hosts));

  for (const [line, message] of [
    [
      '-H a:2,b:1 -np 4 p',
      'not enough slots for 4 ranks: 3 slots (a: 2, b: 1) from -H; add --oversubscribe to run them anyway',
    ],
    ['-H n[01-64]:2 -np 129 p', '128 slots (n[01-64]: 2 each) from -H'],
    ['--hostfile two -H b:3 p', '2 slots (b: 2) from hostfile two'],
    ['--hostfile two -H a,b -np 5 p', 'from hostfile two'],
    ['--hostfile capped -H a,b -np 5 --oversubscribe p', 'from max_slots in hostfile capped; ask for fewer'],
    ['--hostfile two -H a -np 2 p : -H a -np 1 q', '0 free slots'],
    ['--nooversubscribe -np 3 p', "from this host's CPUs; oversubscription was turned off"],
    ['-np 70000 p', 'from the limit for one host'],
    ['-np 99999999999 p', '-np must be a whole number'],
    ['-H n[1-9999] -N 60000 p', 'a job has at most 16000000'],
    ['-H a:0 p', '-H gives no slots'],
    ['--hostfile two -H d p', '-H names d, which is not in hostfile two (a,b,c)'],
    ['--hostfile long -H a.example.com p', 'which is not in'],
    ['--hostfile two -H +n3 p', '-H names +n3'],
    ['--hostfile bare -H ^a,^b p', 'leaves no host'],
    ['--nolocal p', '--nolocal leaves no host'],
    ['-H a,b -N 1 -np 3 p', '1 per node on 2 hosts makes only 2'],
    ['--hostfile bare --map-by seq -np 3 p', 'has lines for only 2'],
  ])
    it(`${line} is refused`, () => expect(() => plan(line, { files })).to.throw(message));

  it('counts only usable slots in the universe, and names the hosts that are oversubscribed', () => {
    expect(placementOf('-H a:2,b:2 -np 1 p').universeSize).to.equal(4);
    expect(placementOf('-H head:2,b:2 --nolocal -np 1 p').universeSize).to.equal(2);
    expect(placementOf('--hostfile two -H a -np 1 p : -np 1 q').universeSize).to.equal(6);
    expect(placementOf('--hostfile mixed -np 4 p')).to.deep.include({
      universeSize: 4,
      oversubscribed: [[1, 1]],
    });
  });

  it('describes a million ranks on 10,000 hosts in a few hundred bytes', () => {
    for (const mapping of ['slot', 'node', 'ppr:50:socket']) {
      const placement = placementOf(`-H n[1-10000]:100 --map-by ${mapping} p`, { '*': 'package:2 core:50' });
      expect(placement.size).to.equal(1_000_000);
      expect(placement.layout).to.have.length(1);
      expect(pack(placement).length).to.be.below(1000);
    }
  });

  it('keeps to stated slots under any policy, with a request that has been through msgpack', () => {
    const policies = [
      'slot',
      'node',
      'core',
      'socket:span',
      'numa --rank-by node',
      'socket --rank-by socket:span',
    ];
    const cases = fc.tuple(
      fc.array(fc.nat(6), { minLength: 1, maxLength: 5 }),
      fc.integer({ min: 1, max: 20 }),
      fc.constantFrom(...policies),
    );
    const holds = ([slots, size, policy]) => {
      const line = `-H ${slots.map((count, host) => `n${host}:${count}`)} -np ${size} --map-by ${policy} p`;
      const shapes = { '*': 'package:2 core:2', n1: 'core:3' };
      if (size > slots.reduce((sum, count) => sum + count))
        return void expect(() => plan(line)).to.throw('not enough slots');
      const ranks = plan(line, { shapes });
      expect(ranks).to.have.length(size);
      slots.forEach((count, index) =>
        expect(ranks.filter(({ host }) => host === `n${index}`).length).to.be.at.most(count),
      );
      const { placement } = parse(line).request;
      expect(place(unpack(pack(placement)), machinesFor(placement, shapes))).to.deep.equal(
        placementOf(line, shapes),
      );
    };
    fc.assert(fc.property(cases, holds), { seed: 2, numRuns: 150 });
  });
});
