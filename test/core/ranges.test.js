import { expect } from 'chai';
import fc from 'fast-check';
import { compressLayout, ranksOn, vpidOf, vpidRangesOf, vpidsOf } from '../../src/core/layout.ts';
import {
  contains,
  countOf,
  formatRanges,
  intersect,
  parseRanges,
  subtract,
  toRanges,
  union,
  valuesOf,
} from '../../src/core/ranges.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const numbers = fc.array(fc.nat(40), { maxLength: 60 });
const sorted = (values) => [...new Set(values)].sort((a, b) => a - b);

describe('ranges', () => {
  it('behave as the sets that they stand for', () => {
    const property = fc.property(numbers, numbers, (a, b) => {
      const [left, right] = [toRanges(a), toRanges(b)];
      expect(valuesOf(union(left, right))).to.eql(sorted([...a, ...b]));
      expect(subtract(left, right)).to.eql(toRanges(a.filter((value) => !b.includes(value))));
      expect(intersect(left, right)).to.eql(toRanges(a.filter((value) => b.includes(value))));
      expect(b.map((value) => contains(left, value))).to.eql(b.map((value) => a.includes(value)));
      expect(countOf(left)).to.equal(new Set(a).size);
      if (a.length > 0) expect(parseRanges(formatRanges(left))).to.eql(left);
    });
    fc.assert(property, SEEDED);
  });
});

describe('a layout', () => {
  it('gives back any placement', () => {
    const runs = fc.array(fc.tuple(fc.nat(4), fc.integer({ min: 1, max: 3 })), {
      minLength: 1,
      maxLength: 30,
    });
    const property = fc.property(runs, (pieces) => {
      const vpids = pieces.flatMap(([vpid, count]) => Array(count).fill(vpid));
      const layout = compressLayout(vpids);
      expect(vpids.map((_, rank) => vpidOf(layout, rank))).to.eql(vpids);
      expect(vpidsOf(layout)).to.eql([...new Set(vpids)]);
      expect(vpidRangesOf(layout)).to.eql(toRanges(vpids));
      for (let vpid = 0; vpid < 6; vpid++)
        expect(ranksOn(layout, vpid)).to.eql([...vpids.keys()].filter((rank) => vpids[rank] === vpid));
    });
    fc.assert(property, SEEDED);
  });

  it('takes one block by slot and by node', () => {
    expect(
      compressLayout(Int32Array.from({ length: 99_950 }, (_, rank) => 1 + Math.floor(rank / 100))),
    ).to.have.length(1);
    expect(
      compressLayout(Int32Array.from({ length: 99_950 }, (_, rank) => 1 + (rank % 1000))),
    ).to.have.length(1);
  });
});
