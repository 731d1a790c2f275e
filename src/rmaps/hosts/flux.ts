// Asks Flux for the hosts and cores of the instance in which mpirun runs. Flux puts neither in a variable.

import { execFileSync } from 'node:child_process';
import * as v from 'valibot';
import { readable, type Environment } from '../../core/byte-text.ts';
import { mayBlock } from '../../core/front.ts';
import { expandHosts } from '../../core/hostlist.ts';
import { countOf, parseRanges, valuesOf } from '../../core/ranges.ts';
import { messageOf, UserError } from '../../core/user-error.ts';

/** Flux's RFC 20. `nodelist` is in the order of the ranks. */
const resourceSet = (): v.GenericSchema<unknown, { execution: Execution }> =>
  v.object({
    execution: v.object({
      R_lite: v.array(v.object({ rank: v.string(), children: v.object({ core: v.string() }) })),
      nodelist: v.array(v.string()),
    }),
  });

interface Execution {
  readonly R_lite: { rank: string; children: { core: string } }[];
  readonly nodelist: string[];
}

function flux(environment: Environment, ...args: string[]): string {
  const kept = Object.entries(environment).filter(([name]) => name !== 'LD_PRELOAD');
  const env = Object.fromEntries(kept.map(([name, value]) => [name, readable(value)]));
  const options = { env, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity } as const;
  return mayBlock(`flux ${args.join(' ')}`, () => execFileSync('flux', args, options));
}

function coresByHost({ R_lite: groups, nodelist }: Execution): [host: string, cores: number][] {
  const hosts = nodelist.flatMap((list) => expandHosts(list));
  const ranks = groups.flatMap(({ rank, children }) =>
    valuesOf(parseRanges(rank) ?? []).map((id) => ({ id, cores: countOf(parseRanges(children.core) ?? []) })),
  );
  return ranks.sort((a, b) => a.id - b.id).map(({ cores }, index) => [hosts[index] ?? '', cores]);
}

/** Empty outside a batch script or an allocation's shell. */
export function readFluxHosts(environment: Environment): [host: string, cores: number][] {
  // A task of `flux run` has only its own cores.
  if (!environment.FLUX_URI || environment.FLUX_JOB_ID) return [];
  try {
    // Another user's instance, such as the system's, is the whole cluster.
    if (Number(flux(environment, 'getattr', 'security.owner')) !== process.getuid?.()) return [];
    const answer: unknown = JSON.parse(flux(environment, 'resource', 'R', '--states=up'));
    return coresByHost(v.parse(resourceSet(), answer).execution);
  } catch (error) {
    // A container inside a job has the job's variables, but often no flux.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw new UserError(
      `${messageOf(error).trim()}\nto run without it, set OMPI_MCA_ras=^flux in the environment`,
    );
  }
}
