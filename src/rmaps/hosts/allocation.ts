// The hosts and slots that a scheduler gave to the job in which mpirun runs.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import { expandHosts } from '../../core/hostlist.ts';
import { MAX_HOSTS } from '../../core/limits.ts';
import { parseRanges } from '../../core/ranges.ts';
import { isInNumberedStep } from '../../core/slurm-variables.ts';
import { UserError } from '../../core/user-error.ts';
import { eachLine, userFile, within, withoutComment } from '../lines.ts';
import { readFluxHosts } from './flux.ts';
import { addEntry, addMention, parseSlots, type WrittenList } from './mention.ts';
import type { PinnedRanks } from './rankfile.ts';

type Add = (host: string, slots: string | undefined) => void;
type Reader = (environment: Environment, cwd: ByteText, add: Add) => void;

/** `2(x3),1` is 2, 2, 2, 1. */
function expandCounts(text: string): string[] {
  const counts: string[] = [];
  for (const item of text.split(',')) {
    const [, count, times = '1'] = /^(\d+)(?:\(x(\d+)\))?$/.exec(item) ?? [];
    if (count === undefined || counts.length + Number(times) > MAX_HOSTS)
      throw new UserError(`"${text}" is not a list of counts like 2(x3),1`);
    for (let left = Number(times); left > 0; left--) counts.push(count);
  }
  return counts;
}

const readSlurm: Reader = (environment, _cwd, add) => {
  const nodes = environment.SLURM_JOB_NODELIST || environment.SLURM_NODELIST;
  if (!nodes) return;
  const hosts = within('SLURM_JOB_NODELIST', () => expandHosts(readable(nodes)));
  // Inside a step on part of the allocation, the task counts are the step's.
  const given = ['SLURM_TASKS_PER_NODE', 'SLURM_JOB_CPUS_PER_NODE'].filter((name) => environment[name]);
  const counts = given
    .map((name) => within(name, () => expandCounts(defined(environment[name]))))
    .find((list) => list.length === hosts.length);
  if (given.length > 0 && !counts)
    throw new UserError(`${given[0]} does not give one count for each of the ${hosts.length} hosts`);
  // Inside a step, such as one task of a farm, the job's other nodes are not ours.
  const stepNodes = isInNumberedStep(environment) ? environment.SLURM_STEP_NODELIST : undefined;
  const ours = new Set(
    stepNodes ? within('SLURM_STEP_NODELIST', () => expandHosts(readable(stepNodes))) : hosts,
  );
  for (const [index, host] of hosts.entries()) if (ours.has(host)) add(host, counts?.[index]);
};

function eachRow(
  variable: string,
  environment: Environment,
  cwd: ByteText,
  visit: (row: string[]) => void,
): void {
  const path = environment[variable];
  if (path) eachLine(userFile(variable, cwd, path), (line) => visit(withoutComment(line).split(/\s+/)));
}

const readPbs: Reader = (environment, cwd, add) =>
  eachRow('PBS_NODEFILE', environment, cwd, ([host]) => add(defined(host), '1'));

const readLsf: Reader = (environment, cwd, add) => {
  const wordsOf = (name: string): string[] => readable(environment[name] ?? '').match(/\S+/g) ?? [];
  const pairs = wordsOf('LSB_MCPU_HOSTS');
  if (pairs.length > 0)
    for (let at = 0; at < pairs.length; at += 2) add(defined(pairs[at]), pairs[at + 1] ?? '');
  else if (environment.LSB_DJOB_HOSTFILE)
    eachRow('LSB_DJOB_HOSTFILE', environment, cwd, ([host]) => add(defined(host), '1'));
  else for (const host of wordsOf('LSB_HOSTS')) add(host, '1');
};

const readSge: Reader = (environment, cwd, add) =>
  eachRow('PE_HOSTFILE', environment, cwd, ([host, slots = '']) => add(defined(host), slots));

const readFlux: Reader = (environment, _cwd, add) => {
  for (const [host, cores] of readFluxHosts(environment)) add(host, `${cores}`);
};

/** By the name of Open MPI's component. */
const SCHEDULERS = {
  slurm: ['Slurm', readSlurm],
  flux: ['Flux', readFlux],
  tm: ['PBS', readPbs],
  lsf: ['LSF', readLsf],
  gridengine: ['SGE', readSge],
} as const;

const HYDRA_NAMES: Readonly<Record<string, string>> = { pbs: 'tm', sge: 'gridengine' };

/** `selection` is the `ras` parameter: the components to use, or after `^` those to leave out. */
function isSelected(component: string, selection: string): boolean {
  const names = selection.split(/[\^,]/).map((name) => HYDRA_NAMES[name] ?? name);
  return selection === '' || names.includes(component) !== selection.startsWith('^');
}

export function readAllocation(
  environment: Environment,
  cwd: ByteText,
  selection: string,
): WrittenList | undefined {
  if (/^(ll|cobalt)$/.test(selection))
    throw new UserError(
      `the allocations of ${selection} are not supported; use -rmk user, and name its file of hosts with -f`,
    );
  for (const [component, [scheduler, read]] of Object.entries(SCHEDULERS)) {
    if (!isSelected(component, selection)) continue;
    const origin = `the ${scheduler} allocation`;
    const list: WrittenList = { origin, entries: [], excluded: [], bare: 'all', implicit: true };
    let previous = '';
    const add: Add = (host, slots) => {
      if (`${host} ${slots}` === previous) return addEntry(list, defined(list.entries.at(-1)));
      addMention(list, host, slots === undefined ? {} : { slots: parseSlots(`the count of ${host}`, slots) });
      previous = `${host} ${slots}`;
    };
    within(origin, () => read(environment, cwd, add));
    if (list.entries.length > 0) return list;
  }
  return undefined;
}

/** LSF's line for each task: a host and its CPUs, then perhaps NUMA nodes and a memory policy. */
export function readLsfAffinity(environment: Environment, cwd: ByteText): PinnedRanks | undefined {
  const origin = 'LSB_AFFINITY_HOSTFILE';
  const list: WrittenList = { origin, entries: [], excluded: [], bare: 'one' };
  const slots: string[] = [];
  eachRow(origin, environment, cwd, ([host, cpus = '', ...memory]) => {
    if ((cpus !== '' && !parseRanges(cpus)) || memory.length > 2)
      throw new UserError('expected a host and its CPUs, like "node1 0,1,2"');
    addMention(list, defined(host));
    slots.push(cpus);
  });
  return slots.length > 0
    ? { entries: list.entries, pins: { origin, numbering: 'exact', slots } }
    : undefined;
}
