// What the rank tests run, and the contract as a block of tests.

import { expect } from 'chai';
import { MPIRUN, ROOT } from '../../support/run.js';
import { CHECKS } from '../programs/contract-checks.js';

export const NODE = process.execPath;
export const example = (name, ...args) => [NODE, `${ROOT}/dist/examples/${name}.js`, ...args];
export const scene = (name, ...args) => [NODE, `${ROOT}/test/rank/programs/scenes.js`, name, ...args];
export const CONTRACT = [NODE, `${ROOT}/test/rank/programs/contract.js`];

export const ranks = (count) => ['--oversubscribe', '-np', String(count)];
export const mca = (params) =>
  Object.entries(params).flatMap(([name, value]) => ['--mca', name, String(value)]);
export const exported = (env) => Object.entries(env).flatMap((entry) => ['-x', entry.join('=')]);

/** mpirun's command line; `on` is its options for placement and the like. */
export const overVerbs = (program, { on, ...params }) => [
  MPIRUN,
  ...on,
  ...mca({ btl: 'openib,self', ...params }),
  ...program,
];

export function expectSuccess({ status, stdout, stderr }, text) {
  expect(status, stderr).to.equal(0);
  expect(stdout).to.contain(text);
}

/** Also that it is the only report: no stack trace, and no blame on a flushed request or a missing finalize. */
export function expectFailure({ status, stderr }, ...patterns) {
  expect(status, stderr).to.be.oneOf([1, 7, 137]);
  for (const pattern of patterns) expect(stderr, stderr).to.match(pattern);
  expect(stderr).not.to.match(/^\s+at |FLUSH|without.*finaliz/im);
}

export function expectLatencyLine(result, size) {
  expectSuccess(result, 'LT');
  const [, min, max, average] = new RegExp(`^LT \\(${size}\\) \\(1 (\\S+) (\\S+) (\\S+)\\)$`, 'm').exec(
    result.stdout,
  );
  expect(+min).to.be.above(0);
  expect(+average).to.be.within(+min, +max);
}

/** `npm test` tries `spread`; with SWEEP=full in the environment, every even size up to `largest` is tried. */
export function sweepSizes(spread, largest) {
  return process.env.SWEEP === 'full'
    ? Array.from({ length: largest / 2 }, (_, index) => 2 * index + 2)
    : spread;
}

/** Call in a `describe`. `launch` runs CONTRACT once, with btl_base_verbose on; `route` is what that must say. */
export function keepsTheContract(launch, route) {
  let result;
  before(async () => (result = await launch()));
  it('is the transport in use, and ends cleanly', () => {
    expect(result.status, result.stderr).to.equal(0);
    expect(result.stderr).to.match(route);
  });
  for (const name of Object.keys(CHECKS))
    it(name, () => expect(result.stdout).to.contain(`passed: ${name}\n`));
}
