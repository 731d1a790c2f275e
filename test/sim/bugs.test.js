// A bug of ours in the handling of one job ends that job alone.

import { expect } from 'chai';
import { Simulation } from './simulation.js';

const SCRIPT = [
  ['sleep', 500],
  ['write', 'stdout', 10],
  ['sleep', 500],
];

function bug() {
  throw new Error('a planted bug');
}

/** Runs two jobs side by side on a DVM, and a third after them. `plant` is called while the first two run. */
function runWith(plant) {
  const sim = new Simulation({
    names: ['n1', 'n2'],
    slots: 2,
    cores: 2,
    radix: 1,
    isDvm: true,
    hasPlantedBug: true,
    costs: { linkMs: () => 1, localMs: () => 1, loginMs: () => 10, bytesPerMs: 1000 },
    jobs: [0, 1, 5000].map((delay) => ({ size: 2, byNode: true, delay, scriptOf: () => SCRIPT })),
    ignoresSignals: () => false,
    refuses: () => false,
    readerMs: () => 0,
  });
  sim.time.at(300, () => plant(sim, sim.clients[0].job.life));
  while (sim.time.step());
  sim.checks.settled();
  return sim.clients.map(({ outcome }) => outcome);
}

const firstJobOn = (sim, name) => sim.hosts.get(name).daemon.jobs.get(1);

describe("a bug in one job's handling", () => {
  it('ends only that job, when it is in the HNP', () => {
    const outcomes = runWith((_, life) => (life.inbox.receiveOutput = bug));
    expect(outcomes.map(({ status }) => status)).to.eql([70, 0, 0]);
    expect(outcomes[0].report).to.match(/internal error on head: Error: a planted bug\n +at /);
  });

  it('ends only that job, when it is in a daemon that relays for another', () => {
    const outcomes = runWith((sim) => {
      const { uplink } = firstJobOn(sim, 'n1');
      uplink.fromChild = () => {
        delete uplink.fromChild;
        bug();
      };
    });
    expect(outcomes.map(({ status }) => status)).to.eql([70, 0, 0]);
    expect(outcomes[0].report).to.match(/internal error on n1: Error: a planted bug\n +at /);
  });

  it('ends no job, when someone merely looks', () => {
    let seen;
    const outcomes = runWith((sim, life) => {
      firstJobOn(sim, 'n2').local.status = bug;
      life.inbox.queries.ask('state', (status) => (seen = status));
    });
    expect(outcomes.map(({ status }) => status)).to.eql([0, 0, 0]);
    expect(seen.silent).to.equal('n2');
  });
});
