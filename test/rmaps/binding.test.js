// Binding, beyond the golden cases. Hosts have two packages of four cores; core n has CPUs 2n and 2n+1.

import { expect } from 'chai';
import { formatRanges, toRanges } from '../../src/core/ranges.ts';
import { describeBindings, describeMap } from '../../src/rmaps/display.ts';
import { place } from '../../src/rmaps/index.ts';
import { machinesFor, parse, plan } from './plan.js';

const shapes = { '*': 'package:2 core:4 pu:2', small: 'core:2', split: 'package:1 numa:2 l3cache:2 core:2' };
const listOf = (cpus) => (cpus ? formatRanges(toRanges(cpus)) : '-');
const cpusIn = (line, files) =>
  plan(`${line} p`, { shapes, files })
    .map(({ cpus }) => listOf(cpus))
    .join(' ');

describe('binding', () => {
  for (const [line, cpus] of [
    ['-np 1', '0-15'],
    ['-np 2', '0-7 8-15'],
    ['-np 3', '0-3 4-7 10-13'],
    ['-np 6', '0-1 2-3 4-5 8-9 10-11 12-13'],
    ['-np 9', '- - - - - - - - -'],
    ['-np 4 --rank-by socket', '0-3 8-11 4-7 12-15'],
    ['-H a:1,small:2,b:2 --map-by node', '0-15 0 0-7 1 8-15'],
    ['-H a:2,small:3', '0-7 8-15 - - -'],
    ['-np 2 --bind-to none', '- -'],
    ['-np 2 --bind-to core', '0-1 2-3'],
    ['-np 3 --bind-to core', '0-1 8-9 2-3'],
    ['-np 3 --map-by slot --bind-to package', '0-7 8-15 0-7'],
    ['-np 3 --map-by core --bind-to hwthread', '0 2 4'],
    ['-np 2 --cpus-per-proc 3', '0-5 6-11'],
    ['-np 2 --map-by core:PE=2', '0-3 4-7'],
    ['-np 2 --map-by slot:HWTCPUS:PE=3', '0-2 3-5'],
    ['-H a:8,b:8 --map-by slot:PE=4', '0-7 8-15 0-7 8-15'],
    ['-H a:8,b:8 -np 6 --map-by socket:span --bind-to core', '0-1 8-9 2-3 10-11 0-1 8-9'],
    ['-np 4 --map-by package --rank-by fill --bind-to core', '0-1 2-3 8-9 10-11'],
    ['-H split:4 --map-by l3cache', '0-1 2-3 4-5 6-7'],
    ['-H split:3 --map-by numa --bind-to l3cache', '0-1 4-5 2-3'],
    ['-H small:3 --map-by core', '- - -'],
    ['-H small:3 --bind-to socket', '0-1 0-1 0-1'],
    ['-H small:3 --bind-to core --oversubscribe', '0 1 0'],
    ['--cpu-set 1,5', '2-3 10-11'],
    ['-np 3 --cpu-set 1,5', '2-3,10-11 2-3,10-11 2-3,10-11'],
    ['-np 2 --cpu-set 1-2 --bind-to none', '2-5 2-5'],
    ['-np 2 --cpu-set 1,2 --use-hwthread-cpus', '1 2'],
    ['-np 4 --cpu-set 3-6 --map-by socket --bind-to core', '6-7 8-9 10-11 12-13'],
    ['-np 3 --cpu-list 5,0,2 --bind-to cpu-list:ordered', '10-11 0-1 4-5'],
    ['-np 2 --map-by pe-list=3,1:ordered', '6-7 2-3'],
  ])
    it(`${line} gives ${cpus}`, () => expect(cpusIn(line)).to.equal(cpus));

  it("numbers ranks as the table in Open MPI's manual does", () => {
    const rows = (ranking) =>
      plan(`-H a,b --map-by ppr:2:socket --rank-by ${ranking} p`, { shapes })
        .map(({ host, cpus }) => host + (cpus[0] >> 3))
        .join(' ');
    expect(rows('core')).to.equal('a0 a0 a1 a1 b0 b0 b1 b1');
    expect(rows('socket')).to.equal('a0 a1 a0 a1 b0 b1 b0 b1');
    expect(rows('socket:span')).to.equal('a0 a1 b0 b1 a0 a1 b0 b1');
    expect(rows('span')).to.equal('a0 a1 b0 b1 a0 a1 b0 b1');
  });

  for (const [line, message] of [
    ['-np 9 --bind-to core', 'on head, which has 8; add --bind-to core:overload-allowed'],
    ['-np 1 --map-by socket:PE=5', 'to 5 cores each'],
    ['--map-by slot:PE=2 --bind-to socket', 'PE=2 binds ranks to cores'],
    ['--cpu-set 8', '--cpu-set names CPU 8, but head has only cores 0-7'],
    ['--cpu-set 1-', 'is not a list of CPUs'],
    ['--bind-to cpu-list', 'needs --cpu-list'],
    ['-np 3 --cpu-list 0,1 --bind-to cpu-list:ordered', 'cannot bind 3 ranks'],
    ['--map-by socket:spam', '--map-by socket:spam: unknown modifier "spam"'],
    ['--map-by ppr:0:node', 'N in ppr:N:object must be'],
    ['--map-by ppr:2', 'unknown object'],
    ['--rank-by banana', 'unknown policy "banana"'],
    ['--bind-to banana', 'unknown policy "banana"'],
    ['-N 2 --map-by ppr:3:node', 'both say where ranks go'],
  ])
    it(`${line} is refused`, () => expect(() => cpusIn(line)).to.throw(message));

  describe('by a rankfile', () => {
    const slotsOf = (...slots) => ({
      ranks: slots.map((slot, rank) => `rank ${rank}=a slot=${slot}\n`).join(''),
    });

    it('takes cores, packages and threads', () => {
      const files = slotsOf('1:0-2', '0:0,1', '1-2', '1:*', '0:3;1:0', '0:3,1:0', '1:1:1', '0,7');
      expect(cpusIn('-rf ranks', files)).to.equal('8-13 0-3 2-5 8-15 6-9 6-9 11 0-1,14-15');
      expect(cpusIn('--map-by rankfile:file=ranks --use-hwthread-cpus', slotsOf('3'))).to.equal('3');
      expect(cpusIn('-rf ranks --mca rmaps_rank_file_physical 1', slotsOf('9'))).to.equal('8-9');
    });

    it('takes lines in any order and style, and hosts by their place in a list', () => {
      const files = {
        ranks: '\ufeff# map\r\nRANK 1 = +n0  Slot = 0 : 1, 2 # b\r\nrank 2=b\r\nrank 0=+n1 slot=3',
      };
      const ranks = plan('-H a,b -rf ranks -np 1 p : -np 2 q', { shapes, files });
      expect(ranks.map(({ host, app, cpus }) => `${host} ${app} ${listOf(cpus)}`)).to.deep.equal([
        'b 0 6-7',
        'a 1 2-5',
        'b 1 -',
      ]);
    });

    for (const [ranks, message, options = ''] of [
      ['rank 0=a slot=0\nrank 2=a slot=1', 'rankfile ranks has no line for rank 1'],
      ['rank 0=a slot=0', 'has no line for rank 1', '-np 2 '],
      ['', 'has no line for rank 0'],
      ['rank 0=a slot=0\nrank 0=b slot=0', 'line 2: rank 0 is placed twice'],
      ['rank 999999999999=a slot=0', 'at most 16000000 ranks'],
      ['a slots=2', 'line 1: expected a line like'],
      ['rank 0=a slot=one', 'line 1: slot=one is not a list'],
      ['rank 0=n[1-2] slot=0', 'must name one host'],
      ['rank 0=a slot=8', 'rank 0 cannot have slot=8 on a: there is no core 8, only 0-7'],
      ['rank 0=a slot=2:0', 'there is no package 2'],
      ['rank 0=a slot=0\nrank 1=a slot=1', 'not enough slots', '-H a:1 '],
      ['rank 0=a slot=0', 'outside --cpu-set', '--cpu-set 1 '],
    ])
      it(`refuses ${options}${JSON.stringify(ranks)}`, () =>
        expect(() => cpusIn(`${options}-rf ranks`, { ranks })).to.throw(message));
  });

  it('is drawn', () => {
    const { placement: request } = parse('-H a:2,small:3,b:1 -np 1 p : -np 4 q').request;
    const machines = machinesFor(request, { ...shapes, '*': 'package:2 core:2 pu:2' });
    const placement = place(request, machines);
    expect(describeMap(placement, machines, 'text').split('\n')).to.deep.equal([
      'JOB MAP: 5 ranks on 2 hosts',
      'a: 2 ranks, 2 slots, 4 cores',
      '  rank 0  app 0  [BB/BB][../..]  cpus 0-3',
      '  rank 1  app 1  [../..][BB/BB]  cpus 4-7',
      'small: 3 ranks, 3 slots, 2 cores, oversubscribed',
      ...[2, 3, 4].map((rank) => `  rank ${rank}  app 1  unbound`),
      'b: 0 ranks, 1 slot, 4 cores',
      '',
    ]);
    expect(describeBindings(placement, machines).split('\n').slice(1, 3)).to.deep.equal([
      '[a] MCW rank 1 bound to socket 1[core 2[hwt 0-1]], socket 1[core 3[hwt 0-1]]: [../..][BB/BB]',
      '[small] MCW rank 2 is not bound',
    ]);
  });
});
