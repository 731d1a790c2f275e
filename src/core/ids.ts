// Numbers that must not be mixed up. A plain number fits any of them; none fits another.

type Id<Kind extends string> = number & { readonly idKind?: Kind };

/** A daemon. Hosts are known by vpid, never by name. */
export type Vpid = Id<'vpid'>;
/** One run of one mpirun command, with everything that it spawns. */
export type JobId = Id<'job'>;
/** A process's place in its own MPI_COMM_WORLD. */
export type Rank = Id<'rank'>;
/** A process's number within its job. Spawned worlds continue the count, so in the first it is the rank. */
export type ProcId = Id<'proc'>;

export const HNP_VPID: Vpid = 0;
