// Random command lines in Hydra's and Intel MPI's words, placed by us and by those launchers.

import { expect } from 'chai';
import fc from 'fast-check';
import { writeFileSync } from 'node:fs';
import { parseRanges, valuesOf } from '../../src/core/ranges.ts';
import { LIBRARIES } from '../interop/libraries.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { plan } from './plan.js';

const RUNS = { seed: 14, numRuns: 60, endOnFailure: true, includeErrorInReport: true };
const oneOf = (...choices) => fc.constantFrom(...choices);
const upTo = (max) => fc.integer({ min: 1, max });
const wordsOf = (...pieces) => pieces.filter(Boolean).join(' ').split(' ');

/** Stands in for ssh, which is slow: every proxy runs on the head, and knows which host it was meant for. */
const AGENT =
  '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nexport MEANT_FOR=$1\nshift\neval "$*"\n';

describe("beside the real Hydra and Intel MPI's launcher", function () {
  this.timeout(300_000);
  needs('conda');
  const cluster = useCluster(3);
  before(async () => {
    writeFileSync(`${cluster.home}/ssh`, AGENT, { mode: 0o755 });
    await cluster.run('head', ['mkfifo', 'silent']);
  });

  async function launch({ launcher, env: own }, args, env) {
    // Hydra dies of SIGPIPE if it passes on the end of stdin after its proxy has gone, so this stdin never ends.
    const result = await cluster.run(
      'head',
      ['bash', '-c', 'exec "$@" <>silent', 'bash', launcher, ...args],
      {
        env: { ...own, ...env },
        timeout: 30_000,
      },
    );
    expect(result.status, `${args.join(' ')}\n${result.stderr}`).to.equal(0);
    return result;
  }

  /** What each rank printed after its number. */
  function byRank(text, pattern) {
    const found = [];
    for (const [, rank, value] of text.matchAll(pattern)) found[rank] = value;
    return found;
  }

  const placements = fc.record({
    entries: fc.array(fc.tuple(upTo(3), fc.option(upTo(3), { freq: 2 })), { minLength: 1, maxLength: 4 }),
    flag: oneOf('-hosts', '-f', '-machinefile'),
    perHost: oneOf('', '', '-ppn 1', '-ppn 2', '-ppn 3'),
    sizes: fc.array(upTo(6), { minLength: 1, maxLength: 2 }),
  });

  for (const [library, dialect] of [
    [LIBRARIES.mpich5, 'hydra'],
    [LIBRARIES.impi, 'intel'],
  ])
    it(`gives each rank the same host as ${library.title}`, () =>
      fc.assert(
        fc.asyncProperty(placements, async ({ entries, flag, perHost, sizes }) => {
          // There Intel's launcher heeds the counts only the first time round.
          fc.pre(!(dialect === 'intel' && flag === '-hosts' && sizes.length > 1 && !perHost));
          const mentions = entries.map(([host, count]) => `node${host}${count ? `:${count}` : ''}`);
          const files = { hosts: `${mentions.join('\n')}\n` };
          writeFileSync(`${cluster.home}/hosts`, files.hosts);
          const program = ['sh', '-c', 'echo $PMI_RANK $MEANT_FOR'];
          const parts = sizes.flatMap((size) => [':', '-n', `${size}`, ...program]).slice(1);
          const args = [...wordsOf(flag, flag === '-hosts' ? mentions.join() : 'hosts', perHost), ...parts];
          const shape = 'package:1 core:2 pu:1';
          const agent = ['-launcher', 'ssh', '-launcher-exec', `${cluster.home}/ssh`];
          const { stdout } = await launch(library, [...agent, ...args], {
            HWLOC_SYNTHETIC: shape,
            I_MPI_PIN: 0,
          });
          const ours = plan(args, { files, library: dialect, shapes: { '*': shape } }).map(
            ({ host }) => host,
          );
          expect(ours, `${mentions} ${args.join(' ')}`).to.deep.equal(byRank(stdout, /^(\d+) (\w+)/gm));
        }),
        RUNS,
      ));

  it('gives each rank the same CPUs as Hydra', () => {
    const lines = fc.record({
      shape: oneOf('package:2 numa:1 core:4 pu:2', 'package:2 numa:2 core:2 pu:1'),
      size: upTo(9),
      binding: oneOf('hwthread', 'core', 'core:2', 'core:3', 'numa', 'socket', 'rr', 'user:0+2,1,3'),
      mapping: oneOf('', '', 'core', 'socket', 'numa', 'core:2'),
    });
    return fc.assert(
      fc.asyncProperty(lines, async ({ shape, size, binding, mapping }) => {
        const isByObjects = !/^(rr|user)/.test(binding);
        const args = wordsOf(
          `-bind-to ${binding}`,
          isByObjects && mapping && `-map-by ${mapping}`,
          `-n ${size} true`,
        );
        const env = { HYDRA_TOPO_DEBUG: 1, HWLOC_SYNTHETIC: shape, HWLOC_THISSYSTEM: 0 };
        const { stdout } = await launch(LIBRARIES.mpich5, args, env);
        const cpusOf = (bits = '') => [...bits].flatMap((bit, cpu) => (bit === '1' ? cpu : []));
        const pictures = byRank(stdout, /^process (\d+) binding: ([01]+)/gm);
        const theirs = Array.from({ length: size }, (_, rank) => cpusOf(pictures[rank]));
        const ours = plan(args, { library: 'hydra', shapes: { '*': shape } }).map(({ cpus }) => cpus ?? []);
        expect(ours, `${shape}: ${args.join(' ')}`).to.deep.equal(theirs);
      }),
      RUNS,
    );
  });

  it("gives each rank the same CPUs as Intel MPI's", () => {
    const lines = fc.record({
      shape: oneOf('package:2 numa:1 core:4 pu:2', 'package:2 numa:1 core:8 pu:1'),
      // docs/differences.md says what happens where the cores do not divide evenly.
      size: oneOf(1, 2, 4),
      // Intel's launcher takes NUMA nodes from the real host, whatever shape it is told.
      domain: oneOf('core', 'socket', 'node', 'auto', '2', 'omp'),
      order: oneOf('compact', 'bunch', 'scatter', 'spread'),
    });
    return fc.assert(
      fc.asyncProperty(lines, async ({ shape, size, domain, order }) => {
        const env = { I_MPI_PIN_DOMAIN: domain, I_MPI_PIN_ORDER: order, OMP_NUM_THREADS: 2 };
        const args = ['-n', `${size}`, 'sh', '-c', 'echo $PMI_RANK $I_MPI_PIN_INFO'];
        const { stdout } = await launch(LIBRARIES.impi, args, { ...env, HWLOC_SYNTHETIC: shape });
        const theirs = byRank(stdout, /^(\d+) x?([\d,-]+)$/gm).map((list) => valuesOf(parseRanges(list)));
        const ours = plan(args, { env, library: 'intel', shapes: { '*': shape } }).map(({ cpus }) => cpus);
        expect(ours, `${shape}: ${size} ranks, ${JSON.stringify(env)}`).to.deep.equal(theirs);
      }),
      RUNS,
    );
  });
});
