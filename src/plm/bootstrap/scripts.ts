// The scripts that the remote shell is given. Each is read whole before it runs, and nothing follows it
// until it asks, so the shell never takes a file or the daemon's input for commands.

import type { Payload } from '../../core/payload.ts';
import type { Build } from '../build.ts';
import { MARKER } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import type { CacheEntries } from './cache-layout.ts';
import { CACHE_FUNCTIONS, LOOK_UP_FUNCTIONS } from './cache-shell.ts';
import { execDaemon, notPlanted, quote, seesOurBuild, startIfInstalled } from './shell-text.ts';

/** `option` tells the daemon what its link is: see orted/parent-link.ts. */
const execFoundDaemon = (option: string): string => execDaemon('"$o_daemon"', '"$o_node"', option);

/**
 * Gives the daemon in o_daemon what scripts/start.sh needs to use its snapshot with o_node. The link `node` also
 * shows later launches that this Node.js ran here without the login's libraries.
 */
const PAIR_WITH_RUNTIME = `[ -n "$orte_libraries" ] || {
    touch -r "$o_node" "$o_daemon/node-time"
    [ -h "$o_daemon/snapshot" ] || ln -s . "$o_daemon/snapshot"
    [ "$o_daemon/node" -ef "$o_node" ] || ln -sf "$o_node" "$o_daemon/node"
  } 2>/dev/null`;

/** Becomes the daemon, on a host that has no Node.js of its own and has run ours before. */
function startIfCached({ nodePath }: LauncherSettings, entries: CacheEntries, option: string): string {
  return `${LOOK_UP_FUNCTIONS}
o_start() {
  o_daemon=$o_root/${quote(entries.pairedDaemon)} o_entry=$o_root/${quote(entries.runtime)}
  o_node=$o_entry/node
  [ "$o_daemon/node" -ef "$o_node" ] && o_are_private "$o_root" "$o_daemon" "$o_entry" && o_has_daemon "$o_daemon" || return
  touch -c "$o_daemon" "$o_entry" 2>/dev/null
  ${execFoundDaemon(option)}
}
[ -x ${quote(nodePath)} ] || command -v node >/dev/null || o_in_some_cache o_start`;
}

/** Runs no Node.js to check it. If the daemon does not start, the next try is a search. */
export function quickStartScript(
  settings: LauncherSettings,
  build: Build,
  entries: CacheEntries,
  option: string,
): string {
  const orCached = settings.params.plm_node_path ? '' : startIfCached(settings, entries, option);
  return `{ ${startIfInstalled(settings, build, option)}${orCached}\necho ${MARKER}elsewhere; }\n`;
}

/** A shell condition. */
function hasOwnNode({ nodePath, params }: LauncherSettings): string {
  const chosen = quote(params.plm_node_path);
  if (params.plm_node_path) return `o_try_node ${chosen} ${chosen} || o_give_up chosen-node`;
  const ours = quote(nodePath);
  return `{ ${notPlanted(nodePath)}; } 2>/dev/null && o_try_node ${ours} ${ours} || o_try_node node 'node on PATH'`;
}

/** For any other host: checks everything, and asks for what is missing. */
export function searchScript(
  settings: LauncherSettings,
  build: Build,
  entries: CacheEntries,
  option: string,
): string {
  return `{ ${CACHE_FUNCTIONS}
o_arch=$(uname -m)
[ "$o_arch" = ${quote(build.arch)} ] || { o_say tried "$o_arch"; o_give_up architecture; }
if ${hasOwnNode(settings)}; then
  o_say found "$o_node"
  o_daemon=${quote(settings.payloadDir)}
  ${seesOurBuild(settings.payloadDir, build.id)} || { o_obtain daemon ${quote(entries.daemon)}; o_daemon=$o_entry; }
else
  o_obtain runtime ${quote(entries.runtime)}
  o_node=$o_entry/node
  o_say found "$o_node"
  o_obtain daemon ${quote(entries.pairedDaemon)}
  o_daemon=$o_entry
  ${PAIR_WITH_RUNTIME}
fi
${execFoundDaemon(option)}
exit 1; }\n`;
}

/** Fills the cache, and starts nothing. */
export function copyScript(payloads: readonly Payload[]): string {
  const steps = payloads.map(({ kind, entry }) => `o_obtain ${quote(kind)} ${quote(entry)}`);
  return `{ ${CACHE_FUNCTIONS}\n${steps.join('\n')}\no_say ready; exit; }\n`;
}
