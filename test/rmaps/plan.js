// Parses a command line and places it on made-up hosts, all in this process.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { readCommandLine, scanMpirun } from '../../src/cli/options/parse.ts';
import { toByteText } from '../../src/core/byte-text.ts';
import { describeMap } from '../../src/rmaps/display.ts';
import { hostsOf, place } from '../../src/rmaps/index.ts';
import { parseTopology } from '../../src/rmaps/synthetic.ts';

/** Runs `work` in a directory that holds `files`. */
export function withFiles(files, work) {
  const directory = mkdtempSync(join(tmpdir(), 'orte-ts-plan-'));
  try {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, name)), { recursive: true });
      writeFileSync(join(directory, name), text);
    }
    return work(directory);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** `line` is an array, or words parted by spaces. The directory of `files` is the caller's, and its home. */
export function parse(line, { files = {}, env = {}, library } = {}) {
  return withFiles(files, (cwd) => {
    const environment = Object.entries({ HOME: cwd, ...env }).map((entry) => toByteText(entry.join('=')));
    const args = Array.isArray(line) ? line : line.split(' ');
    const caller = { environment, cwd, bytesOf: toByteText };
    const scanned = scanMpirun(args, caller);
    return {
      cwd,
      ...(scanned.kind === 'line' ? readCommandLine(scanned, caller, { dialect: library }) : scanned),
    };
  });
}

/** A daemon for each host. The launching host is `head`; `shapes` gives a topology by name, or by `*`. */
export function machinesFor(placement, shapes = {}) {
  const machines = new Map();
  const topologies = new Map(
    Object.entries({ '*': 'core:2', ...shapes }).map(([name, shape]) => [name, parseTopology(shape)]),
  );
  for (const address of hostsOf(placement)) {
    const name = address.name === 'localhost' ? 'head' : address.name;
    const topology = topologies.get(name) ?? topologies.get('*');
    const idle = {
      vpid: machines.size,
      name,
      addresses: [],
      isLocal: name === 'head',
      topology,
      busy: 0,
      busyCpus: [],
    };
    if (!machines.has(name)) machines.set(name, idle);
    machines.get(name).addresses.push(address);
  }
  return [...machines.values()];
}

export function ranksOf(placement, machines) {
  return JSON.parse(describeMap(placement, machines, 'json')).ranks;
}

/** Each rank's `{ rank, host, app, cpus }`. */
export function plan(line, { shapes, ...options } = {}) {
  const { placement } = parse(line, options).request;
  const machines = machinesFor(placement, shapes);
  return ranksOf(place(placement, machines), machines);
}

/** Each rank's host, parted by spaces. */
export const hostsIn = (line, options) =>
  plan(line, options)
    .map(({ host }) => host)
    .join(' ');
