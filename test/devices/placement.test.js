// Placing ranks by their devices, on a machine that --topology describes.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { parseTopology } from '../../src/rmaps/synthetic.ts';
import { describeMap } from '../../src/rmaps/display.ts';
import { place } from '../../src/rmaps/index.ts';
import { formatRanges, toRanges } from '../../src/core/ranges.ts';
import { machinesFor, parse } from '../rmaps/plan.js';
import { MPIRUN, run, useScratch } from '../support/run.js';

const object = (type, attributes, ...inside) =>
  `<object type="${type}" ${attributes}>${inside.join('\n')}</object>`;
const gpu = (bus) =>
  object('PCIDev', `pci_busid="0000:${bus}:00.0" pci_type="0302 [10de:1db1] [10de:1212] a1"`);
const nic = (bus, name, state = 4) =>
  object(
    'PCIDev',
    `pci_busid="0000:${bus}:00.0" pci_type="0207 [15b3:1017] [15b3:0007] 00"`,
    object('OSDev', `name="${name}" osdev_type="3"`, `<info name="Port1State" value="${state}"/>`),
  );
const bridge = (bus, ...inside) => object('Bridge', `pci_busid="0000:${bus}:00.0"`, ...inside);

function socket(number, ...devices) {
  const cpuset = `cpuset="0x${(15 << (4 * number)).toString(16)}"`;
  const cores = [0, 1, 2, 3].map((core) =>
    object('Core', '', object('PU', `os_index="${4 * number + core}"`)),
  );
  return object('Package', cpuset, object('NUMANode', cpuset), ...cores, ...devices);
}

/** The first two GPUs are on the second package. */
const MACHINE = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">${object(
  'Machine',
  'cpuset="0xff"',
  socket(0, bridge('80', gpu('81'), gpu('82'), nic('83', 'mlx5_2'), nic('84', 'mlx5_3', 1))),
  socket(1, bridge('10', gpu('11'), nic('12', 'mlx5_1')), bridge('20', gpu('21'), nic('22', 'mlx5_0'))),
)}</topology>`;

describe('placement by devices', () => {
  const scratch = useScratch();
  before(() => writeFileSync(`${scratch.path}/machine.xml`, MACHINE));

  const dryRun = (line, { file = 'machine.xml', env } = {}) =>
    run([MPIRUN, '--dry-run', '--topology', file, ...line.split(' '), 'p'], { cwd: scratch.path, env });

  /** For each rank: its CPUs, the buses of its GPUs, and its adapter's number. */
  async function map(line, options) {
    const { stdout, stderr } = await dryRun(`--json ${line}`, options);
    expect(stderr).to.equal('');
    const describe = ({ cpus, gpus, nic }) =>
      [
        cpus ? formatRanges(toRanges(cpus)) : '-',
        gpus.map((id) => id.slice(5, 7)).join('+') || '-',
        nic.at(-1),
      ].join(' ');
    return JSON.parse(stdout).ranks.map(describe).join(', ');
  }

  for (const [line, expected] of Object.entries({
    '--gpus-per-rank 1': '4-5 11 1, 6-7 21 0, 0-1 81 2, 2-3 82 2',
    '-gpus-per-proc 2 -n 2': '4-7 11+21 1, 0-3 81+82 2',
    '--gpus-per-rank 1 -np 1': '4-7 11 1',
    '--map-by ppr:2:gpu -np 4': '4 11 1, 5 11 1, 6 21 0, 7 21 0',
    '--gpus-per-rank 1 -np 3 --bind-to core': '4 11 1, 5 21 0, 0 81 2',
    '--gpus-per-rank 1 -np 1 --bind-to none': '- 11 1',
    '--gpus-per-rank 1 -np 2 --map-by socket': '0-3 81 2, 4-7 11 1',
    '--gpus-per-rank 1 -np 2 --cpu-set 0-3': '0-1 11 1, 2-3 21 0',
    '--gpus-per-rank 2 -np 3 --oversubscribe': '4-5 11+21 1, 0-3 81+82 2, 6-7 11+21 1',
    '--gpus-per-rank 1 -x CUDA_VISIBLE_DEVICES=3,0': '0-3 82 2, 4-7 11 1',
    '--gpus-per-rank 2 -H a:8,b:8 -np 3': '4-7 11+21 1, 0-3 81+82 2, 4-7 11+21 1',
    '--torch-env -np 3': '4-5 11 1, 6-7 21 0, 0-3 81 2',
    '--map-by dist:mlx5_0 -np 5': '4 - 1, 5 - 0, 6 - 1, 7 - 0, 0-3 - 2',
    '-bind-to gpu -n 3': '4-7 - 1, 4-7 - 0, 0-3 - 2',
    '-bind-to ib0 -n 1': '0-3 - 2',
    '-np 2': '0-3 - 2, 4-7 - 1',
  }))
    it(line, async () => expect(await map(line)).to.equal(expected));

  it('names the devices in the map and in the bindings', async () => {
    const { stdout, stderr } = await dryRun('--gpus-per-rank 1 -np 1 --report-bindings');
    expect(stdout).to.contain('8 cores, 4 GPUs').and.contain('cpus 4-7  gpus 0000:11:00.0  nic mlx5_1');
    expect(stderr).to.match(/rank 0 bound to .*gpus 0000:11:00.0 {2}nic mlx5_1/);
  });

  it('refuses too few GPUs, with the counts', async () => {
    const refusal = async (...args) => {
      const { status, stderr } = await dryRun(...args);
      expect(status).not.to.equal(0);
      return stderr;
    };
    expect(await refusal('--gpus-per-rank 2 -np 5 -H a:8,b:8')).to.contain(
      '10 needed, and the job may use 8 (a,b: 4 each)',
    );
    expect(await refusal('--map-by ppr:2:gpu -np 9')).to.contain('5 needed, and the job may use 4');
    expect(await refusal('--gpus-per-rank 1 -np 3 q : -np 2')).to.contain('not enough GPUs');
    expect(await refusal('--gpus-per-rank 1', { env: { CUDA_VISIBLE_DEVICES: '' } })).to.contain(
      'going by CUDA_VISIBLE_DEVICES',
    );
    expect(await refusal('--gpus-per-rank 1 --oversubscribe', { file: 'core:2' })).to.contain('may use 0');
  });

  it('reads the file as an editor may save it, and says what is wrong with another', async () => {
    const from = (text) => {
      writeFileSync(`${scratch.path}/saved`, text);
      return dryRun('--gpus-per-rank 1', { file: 'saved' });
    };
    expect((await from(`\ufeff${MACHINE.replaceAll('\n', '\r\n')}`)).stdout).to.contain('4 GPUs');
    expect((await from(MACHINE.slice(0, 900))).stderr).to.match(
      /--topology saved: it is not XML: .*line \d+/,
    );
    expect((await from('<html/>')).stderr).to.contain('it describes no CPU');
  });

  for (const line of ['-H a:4,b:4,c:4 -np 3', '-hosts a,b,c -n 3', '-H a:4,b:4,c:4 -np 3 --map-by node'])
    it(`passes over a host that has no GPU: ${line}`, () => {
      const { placement } = parse(`${line} --gpus-per-rank 1 p`).request;
      const gpus = ['x', 'y'].map((id) => ({ id, selector: id, vendor: 'nvidia', path: [], cpus: [] }));
      const machines = machinesFor(placement).map((machine) => ({
        ...machine,
        devices: { gpus: machine.name === 'b' ? [] : gpus, adapters: [], variables: {} },
      }));
      const { ranks } = JSON.parse(describeMap(place(placement, machines), machines, 'json'));
      expect(ranks.map(({ host, gpus: own }) => host + own)).to.have.members(['ax', 'ay', 'cx']);
    });

  it('takes a host for crowded when its ranks exceed its CPU quota', () => {
    const crowded = (ranks) => {
      const { placement } = parse(`-np ${ranks} p`).request;
      const machine = { ...machinesFor(placement)[0], topology: parseTopology('core:8'), cpuQuota: 2 };
      return place(placement, [machine]).oversubscribed.length > 0;
    };
    expect([crowded(2), crowded(3)]).to.eql([false, true]);
  });
});
