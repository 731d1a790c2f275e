// Shared memory that killed ranks leave outside the job's directories. Only what is plainly the job's is removed.

import type { ByteText } from '../core/byte-text.ts';
import { vpidsOf } from '../core/layout.ts';
import type { PmiRuntime } from '../core/pmi-runtime.ts';
import type { World } from '../core/world.ts';
import { fnv1a, textOf } from './bytes.ts';
import type { PmiJob } from './job.ts';

/** A relative path, or one with a `..` in it, may lead anywhere. */
const UNCERTAIN_PATH = /^[^/]|\/\.\.(\/|$)|\0/;
const MAX_PATH_BYTES = 4096;

/** Open MPI's segments, in a backing directory that the user chose. Their names hold the job's id. */
const SEGMENT = /\/(vader|sm)_segment\.[^/]+$/;

/** MPICH 5 names its segments after the KVS and the host's place in the world. */
export function expectMpichSegments(job: PmiJob, world: World): void {
  job.once('MPICH segments', world, () => {
    const suffix = `${fnv1a(world.name).toString(16)}_${vpidsOf(world.layout).indexOf(job.runtime.vpid)}`;
    for (const kind of ['shm', 'vci']) job.runtime.removeAtEnd(`/dev/shm/mpich_${kind}_${suffix}`);
  });
}

/** The segments of MPICH 4, MVAPICH and Intel MPI. */
const NAMED_SEGMENT = /^\/dev\/shm\/(mpich_shar_tmp|Intel_MPI_)\w{6}(?=\0|$)/;
const SHM_IN_HEX = Buffer.from('/dev/shm/').toString('hex');

/** A rank that makes a segment puts its path, in hex, and can unlink it only once every rank has arrived. */
export function expectSegmentNamedIn(runtime: PmiRuntime, value: ByteText): void {
  if (value.slice(0, SHM_IN_HEX.length).toLowerCase() !== SHM_IN_HEX) return;
  const [path] = NAMED_SEGMENT.exec(textOf(Buffer.from(value, 'hex'))) ?? [];
  if (path) runtime.removeAtEnd(path);
}

/** Takes a client's request to remove a path at the end, and tells whether it will be. */
export function acceptCleanup(runtime: PmiRuntime, path: ByteText, isDirectory: boolean): boolean {
  if (path.length > MAX_PATH_BYTES || UNCERTAIN_PATH.test(path)) return false;
  // These go when the job ends, and no sooner: other ranks still use them.
  if ([runtime.tmpDir, runtime.shmDir].some((own) => `${path}/`.startsWith(`${own}/`))) return true;
  if (isDirectory || !SEGMENT.test(path)) return false;
  runtime.removeAtEnd(path);
  return true;
}
