// Random command lines, placed by us and by the real Open MPI 4.1. They keep to what its manual settles:
// docs/differences.md has the cases where it departs from the manual, or where we run what it refuses.

import { expect } from 'chai';
import fc from 'fast-check';
import { isUserError } from '../../src/core/user-error.ts';
import { needs } from '../support/needs.js';
import { askOpenMpi } from './open-mpi.js';
import { plan } from './plan.js';

const RUNS = { seed: 41, numRuns: 80, endOnFailure: true };
const oneOf = (...choices) => fc.constantFrom(...choices);
const upTo = (max) => fc.integer({ min: 1, max });

/** Returns whether Open MPI ran the line. `field` is what to compare. */
function agree(words, field, { files, shape }) {
  const args = [...words.filter(Boolean).join(' ').split(' '), 'true'];
  let ours = null;
  try {
    ours = plan(args, { files, shapes: { '*': shape } }).map((rank) => rank[field]);
  } catch (error) {
    if (!isUserError(error)) throw error;
  }
  const theirs = askOpenMpi(args, { files, shape })?.map((rank) => rank[field]) ?? null;
  expect(ours, args.join(' ')).to.deep.equal(theirs);
  return theirs !== null;
}

/** Most lines must be ones that run, or agreeing would prove little. */
function check(lines, compare) {
  let ran = 0;
  fc.assert(
    fc.property(lines, (line) => void (ran += compare(line))),
    RUNS,
  );
  expect(ran).to.be.above(RUNS.numRuns / 2);
}

describe('beside the real Open MPI', function () {
  this.timeout(300_000);
  needs('openmpi');

  it('gives each rank the same host, and refuses the same lines', () => {
    const lines = fc.record({
      slots: fc.array(upTo(5), { minLength: 1, maxLength: 4 }),
      inFile: fc.boolean(),
      size: fc.option(upTo(10), { freq: 4 }),
      mapping: oneOf(
        '',
        '--map-by slot',
        '--map-by core',
        '--map-by socket',
        '--map-by node',
        '-bynode',
        '-N 2',
        '-pernode',
        '--map-by ppr:2:node',
      ),
      ranking: oneOf('', '', '--rank-by node', '--rank-by slot'),
      limit: oneOf('', '--oversubscribe', '--nooversubscribe'),
    });
    check(lines, ({ slots, inFile, size, mapping, ranking, limit }) => {
      // Among unequal hosts, Open MPI's last round by node can give one host two ranks in a row.
      const counts = /by ?node/.test(mapping) ? slots.map(() => slots[0]) : slots;
      const files = { hosts: counts.map((count, host) => `n${host} slots=${count}\n`).join('') };
      const hosts = inFile ? '--hostfile hosts' : `-H ${counts.map((count, host) => `n${host}:${count}`)}`;
      const words = [
        hosts,
        size && `-np ${size}`,
        mapping,
        mapping !== '-bynode' && ranking,
        limit,
        '--bind-to none',
      ];
      return agree(words, 'host', { files, shape: 'package:2 numa:1 core:4 pu:2' });
    });
  });

  it('gives each rank the same CPUs', () => {
    const lines = fc.record({
      shape: oneOf(
        'package:2 numa:1 l3cache:1 core:4 pu:2',
        'package:2 numa:2 l3cache:1 core:2 pu:2',
        'package:2 numa:1 l3cache:2 core:3 pu:1',
      ),
      size: upTo(8),
      mapping: oneOf(
        'slot',
        'node',
        'core',
        'l3cache',
        'numa',
        'socket',
        'socket:span',
        'ppr:4:socket',
        'ppr:8:node',
      ),
      ranking: oneOf('', '', '--rank-by slot', '--rank-by socket', '--rank-by numa', '--rank-by node'),
      binding: oneOf('core', 'core', 'socket', 'numa', 'l3cache', 'core:overload-allowed', 'none'),
    });
    check(lines, ({ shape, size, mapping, ranking, binding }) => {
      const words = [`-np ${size} --map-by ${mapping}`, ranking, `--bind-to ${binding}`];
      return agree(words, 'cpus', { shape });
    });
  });

  it('gives ranks of several CPUs the same ones', () => {
    const lines = fc.record({
      size: upTo(4),
      each: fc.integer({ min: 2, max: 4 }),
      mapping: oneOf('slot', 'node', 'socket', 'numa', 'ppr:2:socket', 'ppr:4:node'),
      threads: oneOf('', '--use-hwthread-cpus'),
    });
    check(lines, ({ size, each, mapping, threads }) =>
      agree([`-np ${size} --map-by ${mapping}:PE=${each}`, threads], 'cpus', {
        shape: 'package:2 numa:1 core:8 pu:2',
      }),
    );
  });
});
