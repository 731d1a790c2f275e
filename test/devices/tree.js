// Builds the parts of /sys, /proc and /dev that describe a made-up host's devices.

import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';

export class Tree {
  constructor(root) {
    this.root = root;
  }

  write(path, text = '') {
    mkdirSync(dirname(this.root + path), { recursive: true });
    writeFileSync(this.root + path, `${text}\n`);
  }

  link(path, target) {
    mkdirSync(dirname(this.root + path), { recursive: true });
    symlinkSync(relative(dirname(path), target), this.root + path);
  }

  /** The device on this bus, behind the bridge on bus `behind`. Returns its folder. */
  pci(bus, cpus, behind = '00') {
    const folder = `/sys/devices/pci0000:${behind}/0000:${behind}:01.0/0000:${bus}:00.0`;
    this.write(`${folder}/local_cpulist`, cpus);
    this.link(`/sys/bus/pci/devices/0000:${bus}:00.0`, folder);
    return folder;
  }

  nvidia(bus, cpus, minor, { behind, isAllowed = true } = {}) {
    this.pci(bus, cpus, behind);
    const information = `Model: \t X\nGPU UUID: \t GPU-${bus}0f-11\nDevice Minor: \t ${minor}`;
    this.write(`/proc/driver/nvidia/gpus/0000:${bus}:00.0/information`, information);
    if (isAllowed) this.write(`/dev/nvidia${minor}`);
  }

  amd(bus, cpus, node, { isAllowed = true } = {}) {
    this.pci(bus, cpus);
    const properties = `simd_count 440\nlocation_id ${parseInt(bus, 16) << 8}\ndomain 0\ndrm_render_minor ${128 + node}`;
    this.write(`/sys/class/kfd/kfd/topology/nodes/${node}/properties`, `${properties}\nunique_id ${node}`);
    this.write('/dev/kfd');
    if (isAllowed) this.write(`/dev/dri/renderD${128 + node}`);
  }

  intel(bus, cpus, minor, tiles) {
    const folder = this.pci(bus, cpus);
    this.write(`${folder}/vendor`, '0x8086');
    for (let tile = 0; tile < tiles; tile++) this.write(`${folder}/tile${tile}/id`);
    this.link(`/sys/class/drm/renderD${minor}/device`, folder);
    this.write(`/dev/dri/renderD${minor}`);
  }

  rdma(bus, cpus, name, { behind, state = '4: ACTIVE' } = {}) {
    const folder = `${this.pci(bus, cpus, behind)}/infiniband/${name}`;
    this.write(`${folder}/ports/1/state`, state);
    this.link(`/sys/class/infiniband/${name}`, folder);
  }
}
