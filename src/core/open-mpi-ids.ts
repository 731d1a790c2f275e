// Open MPI knows a world by a 32-bit job id, which it hashes from the world's name. Ports are named after it.

/** Jenkins's one-at-a-time hash. */
function hashOf(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++) {
    hash = (hash + text.charCodeAt(at)) | 0;
    hash = (hash + (hash << 10)) | 0;
    hash ^= hash >>> 6;
  }
  hash = (hash + (hash << 3)) | 0;
  hash ^= hash >>> 11;
  return (hash + (hash << 15)) >>> 0;
}

/** The upper half of the id in Open MPI 5, which all worlds of a job share. */
export function jobFamilyOf(worldName: string): number {
  const hash = hashOf(worldName.replace(/@\d+$/, ''));
  return (hash >>> 16) ^ (hash & 0xffff);
}

/** As Open MPI 4 and 5 work it out. */
export function jobIdsOf(worldName: string): number[] {
  const number = Number(/@(\d+)$/.exec(worldName)?.[1] ?? 0);
  return [(hashOf(worldName) & ~0x8000) >>> 0, jobFamilyOf(worldName) * 0x10000 + (number & 0xffff)];
}

/** For the key under which MPI_Comm_connect waits for the other side: the id of the world that opened the port. */
export function portOwnerIn(key: string): number | undefined {
  const id = /^(\d+)\.\d+:\d+:accept$/.exec(key)?.[1];
  return id === undefined ? undefined : Number(id);
}
