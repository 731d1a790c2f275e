// A real machine's cores and devices, from the XML that lstopo writes, in the formats of hwloc 1, 2 and 3.

import { parseXml, XmlElement } from '@rgrove/parse-xml';
import { defined } from '../core/assert.ts';
import { PCI_VENDORS, type Adapter, type Device, type Gpu, type HostDevices } from '../core/devices.ts';
import { groupBy } from '../core/keyed.ts';
import { toRanges } from '../core/ranges.ts';
import { numberHolders, type Topology } from '../core/topology.ts';
import { messageOf, UserError } from '../core/user-error.ts';

/** An object, and the objects that hold it, from the top down. */
interface Found {
  readonly element: XmlElement;
  readonly above: readonly XmlElement[];
}

/** Display controllers, and processing accelerators such as AMD's MI300. */
const GPU_CLASS = { nvidia: /^03/, amd: /^(03|12)/, intel: /^03/ };
/** The ES1000 is a server's console. */
const CONSOLE = '1002:515e';
const ACTIVE_PORT = '4';
/** The numbers are bits from hwloc 3 on. */
const OS_DEVICE_TYPES = { old: { network: 2, rdma: 3 }, bits: { network: 16, rdma: 32 } };

const childrenOf = (element: XmlElement, name: string): XmlElement[] =>
  element.children.filter((child) => child instanceof XmlElement).filter((child) => child.name === name);

function objectsBelow(parent: XmlElement, above: XmlElement[] = []): Found[] {
  return childrenOf(parent, 'object').flatMap((element) => [
    { element, above },
    ...objectsBelow(element, [...above, element]),
  ]);
}

/** `0x00000001,,0x000000ff` has 32 CPUs in each word, the highest first. */
function cpusIn(mask = ''): number[] {
  const words = mask.split(',').map((word) => parseInt(word) || 0);
  const bits = [...Array(32).keys()];
  return words
    .reverse()
    .flatMap((word, at) => bits.filter((bit) => (word >>> bit) & 1).map((bit) => at * 32 + bit));
}

const isL3 = ({ attributes: { type, depth } }: XmlElement): boolean =>
  type === 'L3Cache' || (type === 'Cache' && depth === '3');

function coresOf(objects: readonly Found[]): Topology {
  const ofType = (type: string): Found[] => objects.filter(({ element }) => element.attributes.type === type);
  const { allowed_cpuset: allowedMask, cpuset } = objects[0]?.element.attributes ?? {};
  const allowed = new Set(cpusIn(allowedMask ?? cpuset));
  // High-bandwidth memory, or a GPU's, may be a second node of the same CPUs. The narrowest one is theirs.
  const nodes = ofType('NUMANode')
    .map(({ element }) => new Set(cpusIn(element.attributes.cpuset)))
    .sort((a, b) => a.size - b.size);
  const numberOf = ({ element }: Found): number => Number(element.attributes.os_index);
  const holder = ({ above }: Found, ...types: string[]): XmlElement | undefined =>
    above.find(({ attributes }) => types.includes(attributes.type ?? ''));
  const threads = ofType('PU').filter((thread) => allowed.has(numberOf(thread)));
  const cores = [...groupBy(threads, (thread) => holder(thread, 'Core') ?? thread).values()];
  return numberHolders(
    cores.map((own) => {
      const first = defined(own[0]);
      const inPackage = holder(first, 'Package', 'Socket');
      return {
        cpus: own.map(numberOf),
        package: inPackage,
        numa: nodes.find((cpus) => cpus.has(numberOf(first))),
        l3cache: first.above.find(isL3) ?? inPackage,
      };
    }),
  );
}

function placeOf({ element, above }: Found): Device {
  const bridges = above.filter(({ attributes }) => attributes.type === 'Bridge');
  return {
    id: element.attributes.pci_busid ?? '',
    path: bridges.map(({ attributes }) => attributes.pci_busid ?? attributes.bridge_pci ?? ''),
    cpus: toRanges(cpusIn(above.findLast(({ attributes }) => attributes.cpuset)?.attributes.cpuset)),
  };
}

function gpuOf(found: Found): Gpu[] {
  const [, pciClass = '', ids = ''] =
    /^(\w{4}) \[(\w{4}:\w{4})/.exec(found.element.attributes.pci_type ?? '') ?? [];
  const vendor = PCI_VENDORS[ids.slice(0, 4)];
  return vendor && GPU_CLASS[vendor].test(pciClass) && ids !== CONSOLE ? [{ ...placeOf(found), vendor }] : [];
}

function adaptersOf(found: Found, hasBits: boolean): Adapter[] {
  return childrenOf(found.element, 'object').flatMap((device) => {
    const { name = '', osdev_type: type } = device.attributes;
    const isOfType = (kind: 'network' | 'rdma'): boolean =>
      hasBits
        ? (Number(type) & OS_DEVICE_TYPES.bits[kind]) !== 0
        : Number(type) === OS_DEVICE_TYPES.old[kind];
    const isUp = childrenOf(device, 'info').some(
      ({ attributes }) => /^Port\d+State$/.test(attributes.name ?? '') && attributes.value === ACTIVE_PORT,
    );
    return isOfType('rdma') || isOfType('network')
      ? { ...placeOf(found), name, isRdma: isOfType('rdma'), isUp }
      : [];
  });
}

function parse(text: string): XmlElement {
  try {
    return defined(parseXml(text).root ?? undefined);
  } catch (error) {
    throw new UserError(`it is not XML: ${messageOf(error).split('\n')[0]}`);
  }
}

export function parseHwlocXml(text: string): { topology: Topology; devices: HostDevices } {
  const root = parse(text.trimStart());
  const objects = objectsBelow(root);
  const topology = coresOf(objects);
  if (topology.length === 0) throw new UserError('it describes no CPU; write one with `lstopo machine.xml`');
  const onPci = objects.filter(({ element }) => element.attributes.type === 'PCIDev');
  const hasBits = parseFloat(root.attributes.version ?? '1') >= 3;
  const devices = {
    gpus: onPci.flatMap(gpuOf).sort((a, b) => (a.id < b.id ? -1 : 1)),
    adapters: onPci.flatMap((found) => adaptersOf(found, hasBits)),
    variables: {},
  };
  return { topology, devices };
}
