import { expect } from 'chai';
import { defaultRadix } from '../../src/routed/radix.ts';

describe('the default radix', () => {
  it('lets mpirun launch up to 64 daemons itself', () => {
    for (let daemons = 1; daemons <= 64; daemons++) expect(defaultRadix(daemons)).to.equal(daemons);
    expect(defaultRadix(0)).to.equal(1);
  });

  it('spreads more of them evenly over the levels that radix 64 would need', () => {
    const radixes = [65, 128, 1000, 64 + 64 ** 2, 64 + 64 ** 2 + 1, 100_000].map(defaultRadix);
    expect(radixes).to.eql([8, 11, 32, 64, 16, 47]);
  });
});
