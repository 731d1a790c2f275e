// Whatever the user types or saves, the result is a placement or a short message, never a stack trace.

import { expect } from 'chai';
import fc from 'fast-check';
import { allOptions } from '../../src/cli/options/scan.ts';
import { isUserError } from '../../src/core/user-error.ts';
import { describeBindings, describeMap } from '../../src/rmaps/display.ts';
import { place } from '../../src/rmaps/index.ts';
import { machinesFor, parse } from '../rmaps/plan.js';

const textOf = (pieces, maxLength) => fc.string({ unit: fc.constantFrom(...pieces), maxLength });
const SYMBOLS = [...'013ab:,=[]-^*@+ ', 'n0', 'constructor', '__proto__'];
const POLICIES =
  'slot node core socket numa hwthread seq span fill ppr:2:socket ppr:1:core socket:span slot:PE=2 core:PE=3 cpu-list:ordered none'.split(
    ' ',
  );

function survives(args, files) {
  try {
    const { kind, request } = parse(args, { files });
    if (kind !== 'job') return;
    const machines = machinesFor(request.placement, { '*': 'package:2 core:2 pu:2', b: 'core:1' });
    const placement = place(request.placement, machines);
    expect(describeMap(placement, machines, 'text') + describeBindings(placement, machines)).to.not.match(
      /undefined|NaN/,
    );
  } catch (error) {
    if (!isUserError(error)) throw error;
    expect(error.message).to.not.match(/undefined|NaN|Infinity|\[object/);
  }
}

describe('any input', () => {
  const files = { hosts: 'a slots=3\nb\n', ranks: 'rank 0=a slot=0\nrank 1=b slot=0\n' };
  const value = fc.oneof(
    fc.constantFrom(...POLICIES, ...Object.keys(files), '1', '2', '5', 'a,b', 'b:2,a'),
    textOf(SYMBOLS, 4),
  );

  it('as options is placed or refused', () => {
    const option = fc
      .tuple(fc.constantFrom(...allOptions()), value, value)
      .map(([{ flags, takes }, ...values]) => [
        flags.split(' ')[0],
        ...values.slice(0, takes?.split(' ').length ?? 0),
      ]);
    const holds = (options) => survives([...options.flat(), 'p'], files);
    fc.assert(fc.property(fc.array(option, { maxLength: 3 }), holds), { seed: 6, numRuns: 600 });
  });

  it('as policies that may disagree is placed or refused', () => {
    const lines = [
      ...['--map-by', '--rank-by', '--bind-to'].flatMap((flag) =>
        POLICIES.map((policy) => `${flag} ${policy}`),
      ),
      ...[
        '-np 1',
        '-np 2',
        '-np 7',
        '-H a,b',
        '-H b:0,a:2',
        '-hosts a,b',
        '--hostfile hosts',
        '-rf ranks',
        '-N 2',
        '-ppn 3',
      ],
      ...[
        '--cpu-set 0',
        '--cpu-set 3,1',
        '--use-hwthread-cpus',
        '--oversubscribe',
        '--nolocal',
        '-np 1 p : -np 1',
      ],
    ];
    const usable = lines.filter((line) => !/^--(rank-by|bind-to) (seq|ppr|.*PE)/.test(line));
    const holds = (chosen) => survives([...chosen.flatMap((line) => line.split(' ')), 'p'], files);
    fc.assert(fc.property(fc.array(fc.constantFrom(...usable), { maxLength: 5 }), holds), {
      seed: 7,
      numRuns: 600,
    });
  });

  it('as a file is read or refused', () => {
    const text = textOf(
      [...SYMBOLS, ...'\n\n"#;', 'slots=', ' port=', 'rank 0=', ' slot=', '-n 1 ', '-x ', '--mca '],
      8,
    );
    const line = fc.constantFrom('--hostfile file p', '-rf file p', '--app file', '--tune file p');
    fc.assert(
      fc.property(line, text, (args, file) => survives(args, { file })),
      { seed: 8, numRuns: 600 },
    );
  });
});
