// Pieces of POSIX shell that both the quick start and the search use.

import { statSync } from 'node:fs';
import { dirname } from 'node:path';

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** These are meant for the user's programs, and loading extra certificates takes 30 ms. */
export const CLEAN_NODE_ENVIRONMENT = 'unset NODE_OPTIONS NODE_EXTRA_CA_CERTS GLIBC_TUNABLES';

/** The arguments are shell text. Only an installation has snapshots: see scripts/build-snapshots.js. */
export function execDaemon(directory: string, node: string): string {
  const [fits, blob] = ['fits.sh', 'orted.blob'].map((name) => `"$orte_payload/snapshot/${name}"`);
  const run = 'exec "$orte_payload/shepherd" run';
  return `{ orte_payload=${directory} orte_node=${node}
[ -r ${fits} ] && . ${fits} && ${run} $orte_malloc "$orte_node" $orte_flags ${blob} -- "$orte_payload"
${run} "$orte_node" "$orte_payload/start.cjs" orted; }`;
}

function anyoneMayWrite(directory: string): boolean {
  return ((statSync(directory, { throwIfNoEntry: false })?.mode ?? 0) & 0o002) !== 0;
}

/**
 * A shell condition: no other user can have put `path` there. Below a directory such as /tmp, anyone could
 * have made our path on the far host, so each step down from one must be ours or root's.
 */
export function notPlanted(path: string): string {
  const conditions = [];
  for (let step = path; step !== dirname(step); step = dirname(step)) {
    if (!anyoneMayWrite(dirname(step))) continue;
    const word = quote(step);
    conditions.push(`[ ! -h ${word} ] && { [ -O ${word} ] || [ -n "$(find ${word} -prune -user 0)" ]; }`);
  }
  return conditions.join(' && ') || ':';
}

/** A shell condition that starts no process: the far host sees this very build, at our own path. */
export function seesOurBuild(payloadDir: string, id: string): string {
  const directory = quote(payloadDir);
  return `[ -r ${directory}/${quote(`id-${id}`)} ] && [ -x ${directory}/shepherd ] && ${notPlanted(payloadDir)}`;
}
