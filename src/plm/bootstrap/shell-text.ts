// Pieces of POSIX shell that both the quick start and the search use.

import { statSync } from 'node:fs';
import { dirname } from 'node:path';

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The arguments are shell text. scripts/start.sh does the rest. */
export function execDaemon(directory: string, node: string): string {
  return `{ orte_command=orted orte_payload=${directory} orte_node=${node}; set -- --link; . "$orte_payload/start.sh"; }`;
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
