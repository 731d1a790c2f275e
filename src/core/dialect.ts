/** Whose launcher a command line was written for. Hydra is MPICH's and MVAPICH's; Intel MPI has its own. */
export type Dialect = 'openmpi' | 'hydra' | 'intel';
