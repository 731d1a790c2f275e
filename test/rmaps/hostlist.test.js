import { expect } from 'chai';
import fc from 'fast-check';
import { expandHosts, foldHosts } from '../../src/core/hostlist.ts';

describe('host lists', () => {
  for (const [folded, names] of [
    ['', ''],
    ['node[01-03],head', 'node01 node02 node03 head'],
    ['n[8-11,3,3]', 'n8 n9 n10 n11 n3 n3'],
    ['n[9,010-011]', 'n9 n010 n011'],
    ['worker-[0-2].job.ns1.svc', 'worker-0.job.ns1.svc worker-1.job.ns1.svc worker-2.job.ns1.svc'],
    ['10.0.0.[1-2],fe80::[1-2]%eth0', '10.0.0.1 10.0.0.2 fe80::1%eth0 fe80::2%eth0'],
    ['a\\,b,\\[::1\\]', 'a,b [::1]'],
  ]) {
    it(`folds and expands "${folded}"`, () => {
      const list = names.split(' ').filter(Boolean);
      expect(foldHosts(list)).to.equal(folded);
      expect(expandHosts(folded)).to.deep.equal(list);
    });
  }

  it('expands every combination of several ranges, as Slurm does', () => {
    expect(expandHosts('r[1-2]n[1,3]')).to.deep.equal(['r1n1', 'r1n3', 'r2n1', 'r2n3']);
  });

  it('gives back any names, in order', () => {
    const unit = fc.constantFrom(...'ab0019,[]\\-:\n', '99999999');
    const names = fc.array(fc.string({ unit, minLength: 1, maxLength: 4 }), { maxLength: 30 });
    const survives = (list) => void expect(expandHosts(foldHosts(list))).to.deep.equal(list);
    fc.assert(fc.property(names, survives), { seed: 1, numRuns: 3000 });
  });

  it('folds 100,000 hosts to one range', () => {
    expect(foldHosts(expandHosts('n[1-100000]'))).to.equal('n[1-100000]');
  });

  for (const [text, reason] of [
    ['n[1-999999999999]', 'more than 100000 hosts'],
    ['n[1-9999][1-9999][1-9999]', 'more than 100000 hosts'],
    ['n[5-1]', 'bad range'],
    ['n[]', 'bad range'],
    ['n[a-c]', 'bad range'],
    ['n[1-3', 'unmatched'],
    ['n1]', 'unmatched'],
  ])
    it(`refuses ${text}`, () => expect(() => expandHosts(text)).to.throw(reason));
});
