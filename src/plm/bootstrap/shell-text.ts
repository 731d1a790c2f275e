// Pieces of POSIX shell that the scripts for starting a daemon share.

import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Build } from '../build.ts';
import type { LauncherSettings } from '../settings.ts';

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The arguments are shell text. scripts/start.sh does the rest. */
export function execDaemon(directory: string, node: string, args: string): string {
  return `{ orte_command=orted orte_payload=${directory} orte_node=${node}; set -- ${args}; . "$orte_payload/start.sh"; }`;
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

/** Becomes the daemon, on a host that has it and Node.js where we have them. It starts no other process. */
export function startIfInstalled(
  { payloadDir, nodePath, params }: LauncherSettings,
  build: Build,
  args: string,
): string {
  const node = params.plm_node_path || nodePath;
  const conditions = [seesOurBuild(payloadDir, build.id), `[ -x ${quote(node)} ]`, notPlanted(node)];
  return [...conditions, execDaemon(quote(payloadDir), quote(node), args)].join(' && ');
}
