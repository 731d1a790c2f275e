// Draws a placement, for --display-map, --dry-run and --report-bindings.

import { defined } from '../core/assert.ts';
import type { RankDevices } from '../core/devices.ts';
import type { Rank, Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { vpidOf } from '../core/layout.ts';
import { plural } from '../core/phrases.ts';
import { contains, parseRanges, valuesOf } from '../core/ranges.ts';
import type { Topology } from '../core/topology.ts';
import type { Binding } from '../core/world.ts';
import { gpusOf } from './devices/assign.ts';
import { slotsByVpid } from './index.ts';
import type { Machine, Placement } from './request.ts';

interface PlacedRank {
  readonly rank: Rank;
  readonly app: number;
  readonly machine: Machine;
  readonly cpus: string | null;
  readonly devices?: RankDevices;
}

function eachRank(
  placement: Placement,
  machines: readonly Machine[],
  visit: (placed: PlacedRank) => void,
): void {
  const hosts = new Map(
    machines.map((machine) => [
      machine.vpid,
      { machine, local: 0, binding: undefined as Binding | undefined },
    ]),
  );
  for (const binding of placement.bindings)
    for (const vpid of valuesOf(binding.vpids)) defined(hosts.get(vpid)).binding = binding;
  let rank = 0;
  placement.appSizes.forEach((size, app) => {
    for (const end = rank + size; rank < end; rank++) {
      const host = defined(hosts.get(vpidOf(placement.layout, rank)));
      const { machine, binding, local } = host;
      host.local++;
      visit({ rank, app, machine, cpus: binding?.cpus[local] ?? null, devices: binding?.devices?.[local] });
    }
  });
}

/** Open MPI's picture: brackets for a package, slashes between cores, and B for a bound thread. */
function draw(topology: Topology, cpus: string): string {
  const bound = defined(parseRanges(cpus));
  const cores = topology.map((core, index) => {
    const threads = core.cpus.map((cpu) => (contains(bound, cpu) ? 'B' : '.')).join('');
    return index === 0
      ? threads
      : (core.package === defined(topology[index - 1]).package ? '/' : '][') + threads;
  });
  return `[${cores.join('')}]`;
}

/** Open MPI 4's words, which scripts parse: `socket 0[core 1[hwt 0-1]]`. */
function spell(topology: Topology, cpus: string): string {
  const bound = defined(parseRanges(cpus));
  const cores = topology.flatMap((core, index) => {
    const threads = core.cpus.flatMap((cpu, thread) => (contains(bound, cpu) ? [thread] : []));
    const range = threads.length > 1 ? `${threads[0]}-${threads.at(-1)}` : threads[0];
    return threads.length > 0 ? [`socket ${core.package}[core ${index}[hwt ${range}]]`] : [];
  });
  return `${cores.join(', ')}: ${draw(topology, cpus)}`;
}

/** Each has two spaces before it. */
function nameDevices({ gpus, nic }: RankDevices = { gpus: [] }): string {
  return (gpus.length > 0 ? `  gpus ${gpus.join()}` : '') + (nic ? `  nic ${nic}` : '');
}

/** Like hosts bind alike, so most ranks reuse an earlier rank's text. */
function remembering(
  describe: (topology: Topology, cpus: string) => string,
): (topology: Topology, cpus: string) => string {
  const known = new Map<Topology, Map<string, string>>();
  return (topology, cpus) => {
    const texts = obtain(known, topology, () => new Map<string, string>());
    return obtain(texts, cpus, () => describe(topology, cpus));
  };
}

/** Joins as it goes, since a million small strings take several times the memory of their text. */
function textOfRanks(
  placement: Placement,
  machines: readonly Machine[],
  describe: (placed: PlacedRank) => string,
): string {
  const pieces: string[] = [];
  let texts: string[] = [];
  eachRank(placement, machines, (placed) => {
    texts.push(describe(placed));
    if (texts.length < 1024) return;
    pieces.push(texts.join(''));
    texts = [];
  });
  return [...pieces, ...texts].join('');
}

function mapAsJson(placement: Placement, machines: readonly Machine[]): string {
  const lists = new Map<string, string>();
  const names = new Map(machines.map((machine) => [machine, JSON.stringify(machine.name)]));
  const ranks = textOfRanks(placement, machines, ({ rank, app, machine, cpus, devices }) => {
    const given = devices
      ? `"gpus":${JSON.stringify(devices.gpus)},"nic":${JSON.stringify(devices.nic ?? null)}`
      : '"gpus":[],"nic":null';
    const list = cpus && obtain(lists, cpus, () => JSON.stringify(valuesOf(defined(parseRanges(cpus)))));
    return `${rank > 0 ? ',' : ''}{"rank":${rank},"host":${names.get(machine)},"app":${app},"cpus":${list},${given}}`;
  });
  return `{"ranks":[${ranks}]}\n`;
}

function mapAsText(placement: Placement, machines: readonly Machine[]): string {
  const drawn = remembering((topology, cpus) => `${draw(topology, cpus)}  cpus ${cpus}`);
  const width = String(placement.size - 1).length;
  const rows = new Map<Vpid, string[]>();
  eachRank(placement, machines, ({ rank, app, machine: { vpid, topology }, cpus, devices }) => {
    const label = `  rank ${String(rank).padStart(width)}${placement.appSizes.length > 1 ? `  app ${app}` : ''}`;
    obtain(rows, vpid, () => []).push(
      `${label}  ${cpus ? drawn(topology, cpus) : 'unbound'}${nameDevices(devices)}\n`,
    );
  });
  const slotsOf = slotsByVpid(placement.slots);
  const machineOf = new Map(machines.map((machine) => [machine.vpid, machine]));
  const hosts = [...new Set([...rows.keys(), ...slotsOf.keys()])].map((vpid) => {
    const machine = defined(machineOf.get(vpid));
    const { name, topology } = machine;
    const ranks = rows.get(vpid) ?? [];
    const facts = [
      plural(ranks.length, 'rank'),
      plural(defined(slotsOf.get(vpid)), 'slot'),
      plural(topology.length, 'core'),
    ];
    if (gpusOf(machine).length > 0) facts.push(plural(gpusOf(machine).length, 'GPU'));
    if (contains(placement.oversubscribed, vpid)) facts.push('oversubscribed');
    return `${name}: ${facts.join(', ')}\n${ranks.join('')}`;
  });
  return `JOB MAP: ${plural(placement.size, 'rank')} on ${plural(rows.size, 'host')}\n${hosts.join('')}`;
}

/** Whole lines, as is the result of `describeBindings`. */
export function describeMap(
  placement: Placement,
  machines: readonly Machine[],
  form: 'text' | 'json',
): string {
  return form === 'json' ? mapAsJson(placement, machines) : mapAsText(placement, machines);
}

export function describeBindings(placement: Placement, machines: readonly Machine[]): string {
  const spelled = remembering(spell);
  return textOfRanks(
    placement,
    machines,
    ({ rank, machine: { name, topology }, cpus, devices }) =>
      `[${name}] MCW rank ${rank} ${cpus ? `bound to ${spelled(topology, cpus)}` : 'is not bound'}${nameDevices(devices)}\n`,
  );
}

/** As Intel MPI's -print-rank-map has it: `(node1:0,1)` for each host, and an empty line. */
export function describeRanksByHost(placement: Placement, machines: readonly Machine[]): string {
  const ranks = new Map<Machine, Rank[]>();
  eachRank(placement, machines, ({ rank, machine }) => obtain(ranks, machine, () => []).push(rank));
  return `${[...ranks].map(([{ name }, own]) => `(${name}:${own.join()})\n`).join('')}\n`;
}
