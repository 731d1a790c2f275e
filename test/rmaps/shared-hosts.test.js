// Placement where ranks run already: spawned worlds, and jobs on persistent daemons.

import { expect } from 'chai';
import fc from 'fast-check';
import { intersect, toRanges, union } from '../../src/core/ranges.ts';
import { fitsNow, place } from '../../src/rmaps/index.ts';
import { onDvm, placeSpawn } from '../../src/rmaps/already-launched.ts';
import { machinesFor, parse, ranksOf } from './plan.js';

const requestOf = (line, options) => parse(`${line} p`, options).request.placement;
const shapes = { '*': 'core:4' };
const summary = (ranks) => ranks.map(({ host, cpus }) => `${host}:${cpus?.join('') ?? '-'}`).join(' ');

/** The machines once these ranks run too. */
function running(machines, ranks) {
  return machines.map((machine) => {
    const own = ranks.filter(({ host }) => host === machine.name);
    const busyCpus = union(machine.busyCpus, toRanges(own.flatMap(({ cpus }) => cpus ?? [])));
    return { ...machine, busy: machine.busy + own.length, busyCpus };
  });
}

describe('spawned ranks', () => {
  function spawn(line, apps) {
    const parent = requestOf(line);
    const idle = machinesFor(parent, shapes);
    const machines = running(idle, ranksOf(place(parent, idle), idle));
    return summary(ranksOf(placeSpawn(parent, apps, machines), machines));
  }

  it('take the free slots, and only idle cores', () => {
    expect(spawn('-H a:2,b:2 -np 1', [{ size: 1 }, { size: 2 }])).to.equal('a:- b:01 b:23');
    expect(spawn('-H a:4 -np 1 --bind-to core', [{ size: 2 }])).to.equal('a:1 a:2');
    expect(spawn('-H a:4,b:4 -np 1 --bind-to none', [{ size: 1, hosts: 'b' }])).to.equal('b:-');
    expect(spawn('-np 1', [{ size: 1, hosts: 'head' }])).to.equal('head:-');
  });

  it("follow the parent's rule on oversubscription", () => {
    expect(() => spawn('-H a:2 -np 1', [{ size: 2 }])).to.throw('1 free slot (a: 1)');
    expect(() => spawn('-H a:2,b:2 -np 2', [{ size: 1, hosts: 'a' }])).to.throw('0 free slots');
    expect(spawn('-H a:2 -np 1 --oversubscribe', [{ size: 2 }])).to.equal('a:- a:-');
    expect(spawn('-np 4', [{ size: 1 }])).to.equal('head:-');
  });

  it("stay on the job's hosts", () => {
    expect(() => spawn('-H a:2 -np 1', [{ size: 1, hosts: 'z' }])).to.throw(
      "z, which is not in the job's hosts",
    );
  });
});

describe('jobs on persistent daemons', () => {
  const dvm = requestOf('-H a:2,b:2');
  const idle = machinesFor(dvm, shapes);
  const job = (line, options) => onDvm(requestOf(line, options), dvm);
  const ranksFor = (line, machines) => ranksOf(place(job(line), machines), machines);

  it("use the DVM's hosts and slots, whatever allocation the caller is in", () => {
    expect(summary(ranksFor('-np 0', idle))).to.equal('a:01 a:23 b:01 b:23');
    expect(summary(ranksFor('-H b,a', idle))).to.equal('b:01 a:01');
    expect(place(job('-np 4', { env: { LSB_HOSTS: 'z' } }), idle).size).to.equal(4);
    expect(() => job('-H z')).to.throw('z, which is not in the DVM (a,b)');
  });

  it('run side by side on cores of their own, and then queue', () => {
    const one = running(idle, ranksFor('-np 1', idle));
    expect(summary(ranksFor('-np 2', one))).to.equal('a:23 b:01');
    expect(
      ['-np 3', '-np 4', '-np 0', '-H a -np 2', '-np 4 --oversubscribe'].map((line) =>
        fitsNow(job(line), one),
      ),
    ).to.deep.equal([true, false, false, false, true]);
    expect(fitsNow(job('-H a -np 1 --map-by slot:PE=3'), one)).to.equal(false);
  });

  it('spawn only on the hosts that they named', () => {
    const parent = job('-H b -np 1');
    const machines = running(idle, ranksOf(place(parent, idle), idle));
    expect(summary(ranksOf(placeSpawn(parent, [{ size: 1 }], machines), machines))).to.equal('b:23');
  });

  it('are refused at once, not queued, if they could never run', () => {
    const busy = running(idle, ranksFor('-np 1', idle));
    expect(fitsNow(job('-np 5'), busy)).to.equal(true);
    expect(() => place(job('-np 5'), busy)).to.throw('not enough slots');
  });

  it('pass over a lost host unless they name it', () => {
    expect(summary(ranksFor('-np 0', idle.slice(1)))).to.equal('b:01 b:23');
    expect(() => ranksFor('-H a,b', idle.slice(1))).to.throw('-H names a, which has no daemon');
  });

  it('never share a slot or a core with a running job, where no slots were stated either', () => {
    const open = requestOf('--hostfile hosts', { files: { hosts: 'a\nb\nc\n' } });
    const options = fc.constantFrom(
      '',
      ' --map-by node',
      ' --bind-to core:overload-allowed',
      ' -H c,a',
      ' -hosts a,b',
      ' -ppn 2',
    );
    const jobs = fc.array(fc.tuple(fc.integer({ min: 1, max: 14 }), options), { maxLength: 6 });
    const holds = (lines) => {
      let machines = machinesFor(open, shapes);
      for (const [size, rest] of lines) {
        const request = onDvm(requestOf(`-np ${size}${rest}`), open);

        if (!fitsNow(request, machines)) continue;
        const ranks = ranksOf(place(request, machines), machines);
        const next = running(machines, ranks);
        next.forEach(({ name, busy }, index) => {
          if (machines[index].busy > 0 && busy > machines[index].busy) expect(busy).to.be.at.most(4);
          const taken = toRanges(ranks.flatMap(({ host, cpus }) => (host === name && cpus) || []));
          expect(intersect(taken, machines[index].busyCpus)).to.deep.equal([]);
        });
        machines = next;
      }
    };
    fc.assert(fc.property(jobs, holds), { seed: 3, numRuns: 150 });
  });
});
