// Who and where a rank is, from the environment that its launcher gave it.

import { readFileSync, readlinkSync } from 'node:fs';
import { cpus, hostname } from 'node:os';
import { defined } from '../../core/assert.ts';
import { flag, integer, parseValue } from '../../core/params/param.ts';

export interface Identity {
  readonly rank: number;
  readonly size: number;
  readonly localRank: number;
  readonly localSize: number;
  readonly host: string;
  readonly machine: string;
  /** Whether the host has more ranks than CPUs. */
  readonly crowded: boolean;
}

/** Each number has our mpirun's name, then Hydra's or Slurm's. */
export function identify(env: NodeJS.ProcessEnv, launched: boolean): Identity {
  const numberOf = (fallback: number, ...names: string[]): number => {
    const name = launched ? names.find((candidate) => env[candidate] !== undefined) : undefined;
    return name ? parseValue(integer(0, ''), name, defined(env[name])) : fallback;
  };
  const localSize = numberOf(1, 'OMPI_COMM_WORLD_LOCAL_SIZE', 'MPI_LOCALNRANKS');
  // Our mpirun says so itself. The host's CPUs count, not ours: we may be bound to one.
  const guess = env.ORTE_JOB === undefined && localSize > cpus().length;
  const yielding = env.OMPI_MCA_mpi_yield_when_idle ?? String(guess);
  return {
    rank: numberOf(0, 'OMPI_COMM_WORLD_RANK', 'PMI_RANK'),
    size: numberOf(1, 'OMPI_COMM_WORLD_SIZE', 'PMI_SIZE'),
    localRank: numberOf(0, 'OMPI_COMM_WORLD_LOCAL_RANK', 'MPI_LOCALRANKID', 'SLURM_LOCALID'),
    localSize,
    host: env.PMIX_HOSTNAME ?? hostname(),
    machine:
      readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim() + readlinkSync('/proc/self/ns/net'),
    crowded: parseValue(flag(false, ''), 'MCA parameter mpi_yield_when_idle', yielding),
  };
}
