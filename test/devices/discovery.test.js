// What a daemon finds in sysfs, and which of it a job's variables allow.

import { expect } from 'chai';
import { readCpuQuota } from '../../src/odls/cpu-quota.ts';
import { findDevices } from '../../src/odls/devices/index.ts';
import { sysfsAt } from '../../src/odls/sysfs.ts';
import { variablesFor, visibleGpus } from '../../src/rmaps/devices/visible.ts';
import { withFiles } from '../rmaps/plan.js';
import { Tree } from './tree.js';

const find = (build) =>
  withFiles({}, (root) => {
    build(new Tree(root));
    return findDevices(sysfsAt(root), {});
  });
const busesOf = (gpus) => gpus.map(({ id }) => id.slice(5, 7)).join(' ');

describe('finding devices', () => {
  const nvidia = (tree) => {
    tree.nvidia('c1', '4-7', 0);
    tree.nvidia('03', '0-3\0', 2, { behind: '02' });
    tree.nvidia('41', '0-3', 1, { isAllowed: false });
    tree.nvidia('82', '4-7', 3);
  };

  it("counts NVIDIA's GPUs in the order of the bus, less those that a container withholds", () => {
    const { gpus } = find(nvidia);
    expect(busesOf(gpus)).to.equal('03 82 c1');
    expect(gpus[0]).to.deep.include({ cpus: [[0, 3]], path: ['pci0000:02', '0000:02:01.0'] });
  });

  it('counts device files where a sandbox shows nothing else', () => {
    const { gpus } = find((tree) =>
      ['nvidia10', 'nvidia2', 'nvidiactl'].forEach((name) => tree.write(`/dev/${name}`)),
    );
    expect(gpus.map(({ id }) => id)).to.eql(['nvidia2', 'nvidia10']);
  });

  for (const [list, buses] of Object.entries({
    '2,0': 'c1 03',
    ' 1, 1': '82',
    '0,7,1': '03',
    'GPU-c10f,GPU-ffff': 'c1',
    '': '',
    '-1': '',
    NoDevFiles: '',
  }))
    it(`obeys CUDA_VISIBLE_DEVICES="${list}"`, () =>
      expect(busesOf(visibleGpus(find(nvidia).gpus, { CUDA_VISIBLE_DEVICES: list }).gpus)).to.equal(buses));

  it('passes MIG instances on by their names', () => {
    const { gpus } = visibleGpus(find(nvidia).gpus, { CUDA_VISIBLE_DEVICES: 'MIG-a,MIG-b' });
    expect(variablesFor([gpus[1]], {})).to.eql({
      CUDA_VISIBLE_DEVICES: 'MIG-b',
      CUDA_DEVICE_ORDER: 'PCI_BUS_ID',
    });
  });

  it("counts AMD's in the order of ROCm, and has no second variable choose again", () => {
    const all = find((tree) => {
      tree.write('/sys/class/kfd/kfd/topology/nodes/0/properties', 'simd_count 0');
      tree.amd('d1', '0-3', 2);
      tree.amd('aa', '0-3', 3, { isAllowed: false });
      tree.amd('c1', '4-7', 4);
      tree.amd('c6', '4-7', 10);
    }).gpus;
    expect(busesOf(all)).to.equal('d1 c1 c6');
    const given = { ROCR_VISIBLE_DEVICES: '2,1', HIP_VISIBLE_DEVICES: '1' };
    const { gpus } = visibleGpus(all, given);
    expect(busesOf(gpus)).to.equal('c1');
    expect(variablesFor(gpus, given)).to.eql({ ROCR_VISIBLE_DEVICES: '1', HIP_VISIBLE_DEVICES: '0' });
    expect(
      busesOf(visibleGpus(all, { ROCR_VISIBLE_DEVICES: '1,2', CUDA_VISIBLE_DEVICES: '1,2' }).gpus),
    ).to.equal('c1 c6');
  });

  it("gives Intel's by the card, and reads a mask by the tile as the driver does", () => {
    const all = find((tree) => {
      tree.intel('18', '0-3', 129, 2);
      tree.intel('9a', '4-7', 128, 2);
    }).gpus;
    expect(variablesFor([visibleGpus(all, {}).gpus[1]], {})).to.include({
      ZE_AFFINITY_MASK: '1',
      ZE_FLAT_DEVICE_HIERARCHY: 'COMPOSITE',
    });
    expect(busesOf(visibleGpus(all, { ZE_AFFINITY_MASK: '1,2' }).gpus)).to.equal('18 9a');
    expect(
      busesOf(visibleGpus(all, { ZE_AFFINITY_MASK: '1.0', ZE_FLAT_DEVICE_HIERARCHY: 'COMPOSITE' }).gpus),
    ).to.equal('9a');
  });

  it('finds RDMA adapters, and whether they are up', () => {
    const { adapters } = find((tree) => {
      tree.rdma('05', '0-3', 'mlx5_10');
      tree.rdma('85', '4-7', 'mlx5_2', { state: '1: DOWN' });
    });
    expect(adapters.map(({ name, id, isUp }) => `${name} ${id} ${isUp}`)).to.eql([
      'mlx5_2 0000:85:00.0 false',
      'mlx5_10 0000:05:00.0 true',
    ]);
  });
});

describe("a cgroup's CPU quota", () => {
  const quotaIn = (cgroup, files) =>
    readCpuQuota((path) =>
      path === '/proc/self/cgroup' ? cgroup : (files[path.replace('/sys/fs/cgroup', '')] ?? ''),
    );

  it('is the least on the way to the root', () => {
    const files = {
      '/a/b/cpu.max': 'max 100000',
      '/a/cpu.max': '250000 100000',
      '/cpu.max': '800000 100000',
    };
    expect([quotaIn('0::/a/b', files), quotaIn('0::/', files), quotaIn('0::/a', {})]).to.eql([
      2.5,
      8,
      undefined,
    ]);
  });

  it('is found in version 1, in a container that has only its own group', () => {
    const files = (quota) => ({ '/cpu/cpu.cfs_quota_us': quota, '/cpu/cpu.cfs_period_us': '100000' });
    const cgroup = '5:cpuset:/x\n4:cpu,cpuacct:/docker/f00\n0::/';
    expect([quotaIn(cgroup, files('200000')), quotaIn(cgroup, files('-1'))]).to.eql([2, undefined]);
  });
});
