import { expect } from 'chai';
import { build } from 'esbuild';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT, useScratch } from '../support/run.js';
import { hostServices, pmiServer } from './host.js';
import { runAtScale } from './scale.js';
import { FAULTS, runSeed } from './scenario.js';

const SEEDS = 400;

/** A restart that goes straight to the slots that the job had. */
const RESTART_IN_PLACE = [
  'hnp/life-cycle.ts',
  'this.placement = undefined;\n    this.job.hnp.schedule();',
  "this.advance('map');",
];

/** What is wrong, what the simulator must say, and the edits that plant it: a file, its text and the wrong text. */
const PLANTED = [
  [
    'a barrier that releases early',
    /released early/,
    [
      'grpcomm/collectives.ts',
      'operation.awaitedProcs.size + operation.awaitedChildren.size > 0',
      'operation.awaitedProcs.size + operation.awaitedChildren.size > 1',
    ],
  ],
  [
    'a launch that ignores an earlier kill',
    /started after a kill/,
    ['orted/daemon-job.ts', 'this.stoppedBy = message.signal;', ''],
  ],
  ['output without backpressure', /piled up/, ['iof/output-relay.ts', 'if (this.congested) return;', '']],
  [
    'last words left in a buffer',
    /was lost/,
    ['orted/local-job.ts', 'this.channels.lines.releaseAll();', ''],
  ],
  [
    'silence taken for death',
    /lost the daemon/,
    ['routed/heartbeat.ts', 'link.stream.farHost()', "'unacknowledging'"],
  ],
  ['a pulled cable never noticed', /runs for ever/, ['routed/heartbeat.ts', 'link.stream.farHost()', "'up'"]],
  [
    'a lost host called clean',
    /called clean|was lost/,
    ['hnp/attempt.ts', 'this.unclean.set(vpid, undefined);', ''],
  ],
  [
    'a barrier that waits for a rank that has gone',
    /runs for ever/,
    ['hnp/attempt-inbox.ts', 'if (proc !== undefined)', 'if (false)'],
  ],
  [
    'a grace period without end',
    /runs for ever|did not confirm/,
    ['odls/grace-period.ts', 'if (this.elapsedMs >= this.terms.graceMs) this.expire();', ''],
  ],
  [
    'a restart on a host that died after its clean-up',
    /runs for ever/,
    RESTART_IN_PLACE,
    ['../test/sim/cluster-checks.js', 'host.liveRanks < this.sim.slots', 'true'],
  ],
  [
    'a restart that does not wait for a host that is cut off',
    /began while attempt/,
    ['hnp/admission.ts', 'this.waitForFences(terms.lost)', 'false'],
  ],
  [
    'a new daemon that lets the old one run on',
    /began while attempt/,
    ['orted/daemon.ts', 'predecessor?.machineId === facts.machineId', 'false'],
  ],
  [
    'a barrier that waits for a rank that the job goes on without',
    /runs for ever/,
    ['orted/daemon-job.ts', 'this.collectives.strike(message.procs);', ''],
  ],
  ["a restart in another job's slots", /more ranks than slots/, RESTART_IN_PLACE],
  [
    'a restart without the stdin that was read',
    /stdin whole|runs for ever/,
    ['hnp/stdin-source.ts', 'this.replay?.push(bytes);', ''],
  ],
  [
    'a job that waits for its port without holding its slots',
    /more ranks than slots/,
    ['hnp/life-cycle.ts', 'else if (this.placement) addLoad', 'else if (false) addLoad'],
  ],
  [
    'a spawn whose new hosts are not waited for',
    /called clean|was lost|not every rank/,
    [
      'hnp/attempt.ts',
      'for (const vpid of vpidsOf(world.layout)) this',
      'if (earlier.length === 0) for (const vpid of vpidsOf(world.layout)) this',
    ],
  ],
];

const RESET = 'a link is reset at one end, and the daemon is not told';

/** Rare bugs are looked for only in the seeds that have these. */
const HUNTING_GROUNDS = {
  'a launch that ignores an earlier kill': ['Ctrl-C right behind the launch'],
  'a restart on a host that died after its clean-up': [
    'restarts',
    'a rank exits 3',
    'a daemon with no job left is killed',
  ],
  'a restart that does not wait for a host that is cut off': ['restarts', 'spares', RESET],
  'a new daemon that lets the old one run on': ['restarts', RESET],
  'a barrier that waits for a rank that the job goes on without': ['ulfm', 'a rank crashes'],
  'a spawn whose new hosts are not waited for': ['spawns', 'dvm'],
  "a restart in another job's slots": ['restarts', 'dvm', 'a rank exits 3'],
};

/** The first complaint of that kind, from up to SEEDS seeds that have these contents. */
function hunt(scenario, complaint, contents = []) {
  for (let seed = 1, tried = 0; tried < SEEDS; seed++) {
    if (!contents.every((name) => scenario.contentsOf(seed).includes(name))) continue;
    tried++;
    try {
      scenario.runSeed(seed);
    } catch (error) {
      if (complaint.test(error.message)) return error.message;
    }
  }
  return 'nothing';
}

/** The names of the members of an interface in the source. */
function membersOf(file, name) {
  const source = ts.createSourceFile(
    file,
    readFileSync(`${ROOT}/src/${file}`, 'utf8'),
    ts.ScriptTarget.Latest,
  );
  const declaration = source.statements.find((statement) => statement.name?.text === name);
  return declaration.members.map((member) => member.name.text);
}

describe('the simulator', function () {
  this.timeout(180_000);
  const scratch = useScratch();

  it(`passes ${SEEDS} seeds, which between them have every fault and feature`, () => {
    const played = Array.from({ length: SEEDS }, (_, index) => runSeed(index + 1));
    expect([...new Set(played.flatMap(({ faults }) => faults))]).to.have.members(Object.keys(FAULTS));
    expect([...new Set(played.flatMap(({ features }) => features))]).to.have.members([
      'dvm',
      'preload',
      'restarts',
      'spares',
      'spawns',
      'stdin',
      'ulfm',
    ]);
    expect(played.some(({ faults }) => faults.length === 2)).to.equal(true);
  });

  it('has fakes with every member of the interfaces that they stand for', () => {
    const host = { shepherds: [] };
    const services = hostServices({}, host);
    const shepherd = services.openShepherd('marker');
    for (const [file, name, fake] of [
      ['odls/host-services.ts', 'HostServices', services],
      ['odls/host-services.ts', 'Lookups', services.openLookups()],
      ['odls/host-services.ts', 'Shepherd', shepherd],
      ['core/pmi-runtime.ts', 'PmiServer', pmiServer(host, { tmpDir: shepherd.tmpDir })],
    ])
      expect(
        membersOf(file, name).filter((member) => !(member in fake)),
        name,
      ).to.eql([]);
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

  for (const [index, [bug, complaint, ...edits]] of PLANTED.entries()) {
    it(`catches ${bug}`, async () => {
      function plant(bundler) {
        for (const [file, right, wrong] of edits) {
          const path = join(ROOT, 'src', file);
          const source = readFileSync(path, 'utf8');
          expect(source).to.contain(right);
          const contents = source.replace(right, wrong);
          bundler.onLoad({ filter: /./ }, (loaded) =>
            loaded.path === path ? { contents, loader: 'ts' } : undefined,
          );
        }
      }
      const outfile = `${scratch.path}/planted-${index}.mjs`;
      await build({
        entryPoints: [`${ROOT}/test/sim/scenario.js`],
        bundle: true,
        external: ['node:*'],
        format: 'esm',
        outfile,
        plugins: [{ name: 'plant', setup: plant }],
      });
      expect(hunt(await import(outfile), complaint, HUNTING_GROUNDS[bug])).to.match(complaint);
    });
  }
});
