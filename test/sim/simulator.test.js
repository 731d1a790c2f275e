import { expect } from 'chai';
import { build } from 'esbuild';
import { readFileSync } from 'node:fs';
import { ROOT, useScratch } from '../support/run.js';
import { runAtScale } from './scale.js';
import { runSeed } from './scenario.js';

const SEEDS = 400;

/** What is wrong, the file, its text and the text with the bug, and what the simulator must say. */
const PLANTED = [
  [
    'a barrier that releases early',
    'grpcomm/collectives.ts',
    'if (operation.missing !== 0) return;',
    'if (operation.missing !== 0 && operation.arrived !== 3) return;',
    /released early/,
  ],
  [
    'a launch that ignores an earlier kill',
    'orted/daemon-job.ts',
    'this.stoppedBy = message.signal;',
    '',
    /started after a kill/,
  ],
  ['output without backpressure', 'iof/output-relay.ts', 'if (this.congested) return;', '', /piled up/],
  ['last words left in a buffer', 'orted/local-job.ts', 'this.channels.lines.releaseAll();', '', /was lost/],
  [
    'silence taken for death',
    'routed/heartbeat.ts',
    'link.stream.farHost()',
    "'unacknowledging'",
    /lost the daemon/,
  ],
  ['a pulled cable never noticed', 'routed/heartbeat.ts', 'link.stream.farHost()', "'up'", /runs for ever/],
  [
    'a lost host called clean',
    'hnp/job.ts',
    'for (const vpid of ours) this.unclean.set(vpid, undefined);',
    '',
    /called clean|was lost/,
  ],
  [
    'a barrier that waits for a rank that has gone',
    'hnp/job.ts',
    'if (proc !== undefined)',
    'if (false)',
    /runs for ever/,
  ],
  [
    'a grace period without end',
    'odls/grace-period.ts',
    'if (this.elapsedMs >= this.terms.graceMs) this.expire();',
    '',
    /runs for ever|did not confirm/,
  ],
];

describe('the simulator', function () {
  this.timeout(180_000);
  const scratch = useScratch();

  it(`passes ${SEEDS} seeds, which between them have every fault`, () => {
    const faults = new Set(Array.from({ length: SEEDS }, (_, index) => runSeed(index + 1).fault));
    expect(faults.size).to.equal(15);
  });

  it('ends a daemon whose cable is pulled before its welcome arrives', () => {
    expect(runSeed(3556).report).to.contain('did not check in');
  });

  it('reproduces a run from its seed', () => {
    expect(runSeed(77)).to.eql(runSeed(77));
  });

  it('shows the HNP growing no faster than the hosts, and add_local_procs not at all', () => {
    const [small, large, dense] = [runAtScale(70, 10), runAtScale(700, 10), runAtScale(70, 100)];
    expect(large.hnpMessages).to.be.at.most(10 * small.hnpMessages);
    expect(large.hnpBytes).to.be.at.most(10 * small.hnpBytes);
    expect(large.addLocalProcsBytes).to.be.closeTo(small.addLocalProcsBytes, 16);
    expect(dense.hnpMessages).to.equal(small.hnpMessages);
  });

  for (const [index, [bug, file, right, wrong, complaint]] of PLANTED.entries()) {
    it(`catches ${bug}`, async () => {
      const source = readFileSync(`${ROOT}/src/${file}`, 'utf8');
      expect(source).to.contain(right);
      const plant = (bundler) =>
        bundler.onLoad({ filter: new RegExp(`src/${file}$`) }, () => ({
          contents: source.replace(right, wrong),
          loader: 'ts',
        }));
      const outfile = `${scratch.path}/planted-${index}.mjs`;
      await build({
        entryPoints: [`${ROOT}/test/sim/scenario.js`],
        bundle: true,
        external: ['node:*'],
        format: 'esm',
        outfile,
        plugins: [{ name: 'plant', setup: plant }],
      });
      const planted = await import(outfile);
      expect(() => Array.from({ length: SEEDS }, (_, seed) => planted.runSeed(seed + 1))).to.throw(complaint);
    });
  }
});
