// Real jobs on hosts of the test cluster that are made to look as if they had GPUs.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { eventually, MPIRUN, ROOT } from '../support/run.js';
import { Tree } from './tree.js';

/** Lays a tree over what the host has. Its own devices stay. */
const DISGUISE = `set -e
mkdir /tmp/dev; mount --rbind /dev /tmp/dev; mount -t tmpfs none /dev
for file in /tmp/dev/*; do case $file in */nvidia* | */dri | */kfd | */shm) ;; *) ln -s $file /dev ;; esac; done
mkdir /dev/shm; mount --bind /tmp/dev/shm /dev/shm; cp "$0"/dev/* /dev
mount -t tmpfs none /proc/driver; cp -r "$0"/proc/driver/* /proc/driver
mount -t tmpfs none /sys/bus/pci; ln -s "$0/sys/bus/pci/devices" /sys/bus/pci
mount -t tmpfs none /sys/class; ln -s "$0/sys/class/infiniband" /sys/class`;

const SHOW = `#!/bin/sh
echo $OMPI_COMM_WORLD_RANK $(hostname) $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $ORTE_NIC $OMP_NUM_THREADS \\
  $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status)
while [ -e "$1" ]; do sleep 0.05; done
`;

describe('jobs on hosts with GPUs', function () {
  this.timeout(60_000);
  const cluster = useCluster(2);
  const show = () => `${cluster.home}/show`;
  const linesOf = ({ stdout }) => stdout.trim().split('\n').sort();
  const mpirun = (line, options) => cluster.run('head', [MPIRUN, ...line.split(' '), show()], options);
  let first, second;

  before(async () => {
    const { stdout } = await cluster.run('node1', [
      MPIRUN,
      '--dry-run',
      '--json',
      '--bind-to',
      'core',
      'true',
    ]);
    [first, second = first] = JSON.parse(stdout).ranks.map(({ cpus }) => cpus[0]);
    const tree = new Tree(`${cluster.home}/tree`);
    tree.nvidia('11', `${second}`, 1, { behind: '10' });
    tree.rdma('12', `${second}`, 'mlx5_1', { behind: '10' });
    tree.nvidia('81', `${first}`, 0, { behind: '80' });
    tree.rdma('82', `${first}`, 'mlx5_0', { behind: '80' });
    writeFileSync(show(), SHOW, { mode: 0o755 });
    for (const node of cluster.nodes)
      expect(await cluster.run(node, ['sh', '-c', DISGUISE, tree.root])).to.include({
        status: 0,
        stderr: '',
      });
  });

  const threads = '--use-hwthread-cpus -H node1:2,node2:2';

  it('gives each rank its GPU, the CPU near it and its adapter', async () =>
    expect(linesOf(await mpirun(`${threads} --gpus-per-rank 1 -np 3`))).to.eql([
      `0 node1 0 PCI_BUS_ID mlx5_1 ${second}`,
      `1 node1 1 PCI_BUS_ID mlx5_0 ${first}`,
      `2 node2 0 PCI_BUS_ID mlx5_1 ${second}`,
    ]));

  it("keeps to the caller's GPUs on every host", async () =>
    expect(
      linesOf(await mpirun(`${threads} --gpus-per-rank 1`, { env: { CUDA_VISIBLE_DEVICES: '1' } })),
    ).to.eql([`0 node1 1 PCI_BUS_ID mlx5_0 ${first}`, `1 node2 1 PCI_BUS_ID mlx5_0 ${first}`]));

  it('shows PyTorch all GPUs, and sets its threads unless the user has', async () => {
    expect(linesOf(await mpirun(`${threads} --torch-env -np 2`))).to.eql([
      `0 node1 0,1 PCI_BUS_ID mlx5_1 1 ${second}`,
      `1 node1 0,1 PCI_BUS_ID mlx5_0 1 ${first}`,
    ]);
    expect((await mpirun(`${threads} --torch-env -np 1 -x OMP_NUM_THREADS=7`)).stdout).to.contain('mlx5_1 7');
  });

  it('leaves alone the GPUs of a job that asks for none', async () =>
    expect((await mpirun('-H node1 --bind-to none')).stdout).to.match(/^0 node1 mlx5_0 [\d,-]+\n/));

  it('has jobs on a DVM wait rather than share a GPU', async () => {
    const dvm = (...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args]);
    const holding = `${cluster.home}/hold`;
    const start = (...args) => cluster.start('head', [MPIRUN, '--dvm', '-np', '1', ...args, show(), holding]);
    writeFileSync(holding, '');
    await dvm('start', '-H', 'node1:8');
    try {
      const one = start('--gpus-per-rank', '1');
      await eventually(() => one.stdout.includes('node1 0 '), 'the first job');
      const two = start('--torch-env');
      await eventually(() => two.stdout.includes('node1 1,0 '), 'the second job');
      const three = start('--gpus-per-rank', '2');
      await eventually(async () => (await dvm('status')).stdout.includes('queued'), 'the third job to queue');
      expect(three.stdout).to.equal('');
      await cluster.run('head', ['rm', holding]);
      expect((await three.done).stdout).to.contain('node1 0,1 ');
      await Promise.all([one.done, two.done]);
    } finally {
      await dvm('stop');
    }
  });
});
