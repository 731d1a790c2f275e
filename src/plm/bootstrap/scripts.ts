// The two scripts that the remote shell is given. Each is read whole before it runs, and nothing follows it
// until it asks, so the shell never takes a file or the daemon's input for commands.

import type { Build } from '../build.ts';
import { MARKER } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { cacheRoots, INCOMING_PREFIX, runtimeEntry, spareRootPrefix } from './cache-layout.ts';
import type { Payload } from './payload.ts';
import { execDaemon, notPlanted, quote, seesOurBuild, startIfInstalled } from './shell-text.ts';

/** `option` tells the daemon what its link is: see orted/parent-link.ts. */
export function quickStartScript(settings: LauncherSettings, build: Build, option: string): string {
  return `${startIfInstalled(settings, build, option)}; echo ${MARKER}elsewhere\n`;
}

/** The answer to "manifest": one line of NAME:SIZE:SHA256 words. */
export function manifestLine({ files }: Payload): string {
  return `${files.map(({ name, size, sha256 }) => `${name}:${size}:${sha256}`).join(' ')}\n`;
}

// Variables start with o_ so that none that the login exported is changed. Functions in ( ) keep their
// umask, traps and directory to themselves.
const CACHE_FUNCTIONS = String.raw`
o_say() { printf '%s\n' "${MARKER}$*"; }
o_give_up() { o_say gave-up "$1"; exit 1; }
o_is_private() {
  [ -O "$1" ] && case $(ls -ld "$1") in d???--[-S]---*) ;; *) false ;; esac
}
o_is_intact() (
  cd "$1" 2>/dev/null || exit
  for o_file in $2; do echo "${'${o_file##*:}  ${o_file%%:*}'}"; done | sha256sum -c >/dev/null 2>&1
)
o_node_runs() {
  o_version=$(unset LD_PRELOAD LD_AUDIT NODE_OPTIONS; LD_LIBRARY_PATH=$orte_libraries "$1" --version 2>&1 </dev/null) &&
    case $o_version in *v[2-9][0-9].* | *v[1-9][0-9][0-9].*) ;; *) false ;; esac
}
# The login's libraries are used only if Node does not run without them.
o_is_recent_node() {
  orte_libraries=
  o_node_runs "$1" || { orte_libraries=$LD_LIBRARY_PATH; [ -n "$orte_libraries" ] && o_node_runs "$1"; }
}
o_in_some_cache() {
  o_home=$XDG_CACHE_HOME
  [ -n "$o_home" ] || { [ -O "$HOME" ] && o_home=$HOME/.cache; }
  for o_root in ${cacheRoots('$o_home', '${TMPDIR:-/tmp}', '$o_uid')
    .map((root) => `"${root}"`)
    .join(' ')} ${spareRootPrefix('$o_uid')}*; do
    case $o_root in /orte-ts | [!/]* | *'*') ;; *) "$@" && return ;; esac
  done
  false
}
o_is_cached() {
  o_is_private "$o_root" && o_is_private "$o_root/$1" && "$2" "$o_root/$1" && { touch -c "$o_root/$1" || :; }
} 2>/dev/null
o_receive() (
  o_unfit() { o_say tried "$o_root: $1"; exit 1; }
  umask 077
  mkdir -p "$o_root" 2>/dev/null || o_unfit 'cannot be created'
  o_is_private "$o_root" || o_unfit 'is not private to this user'
  o_new=
  trap 'rm -rf "$o_new"; rmdir "$o_root" 2>/dev/null' EXIT
  o_new=$(mktemp -d "$o_root/${INCOMING_PREFIX}XXXXXX" 2>/dev/null) || o_unfit 'is full or read-only'
  trap 'exit 1' HUP INT PIPE TERM
  { mkdir "$o_new/$1" && true >"$o_new/probe" && chmod 700 "$o_new/probe"; } 2>/dev/null || o_unfit 'is full'
  "$o_new/probe" 2>/dev/null || o_unfit 'is mounted noexec'
  for o_file in $o_manifest; do
    o_name=${'${o_file%%:*} o_size=${o_file#*:}'}
    o_say send "$o_name"
    head -c "${'${o_size%:*}'}" | { cat >"$o_new/$1/$o_name" || cat >/dev/null; } 2>/dev/null
  done
  o_is_intact "$o_new/$1" "$o_manifest" || o_unfit 'is full, or what arrived is damaged'
  chmod 700 "$o_new/$1"/*
  # If another launch got there first its copy stays, unless it is damaged.
  mv "$o_new/$1" "$o_root/" 2>/dev/null || o_is_intact "$o_root/$1" "$o_manifest" ||
    { mv "$o_root/$1" "$o_new/damaged" && mv "$o_new/$1" "$o_root/"; }
)
o_obtain() {
  o_in_some_cache o_is_cached "$2" "$3" && return
  o_say lacks "$1"
  read -r o_manifest || exit
  if ! o_in_some_cache o_is_cached "$2" "$3"; then
    for o_tool in sha256sum head mktemp; do
      command -v $o_tool >/dev/null || { o_say tried "$o_tool: not found"; o_give_up "$1"; }
    done
    o_in_some_cache o_receive "$2" ||
      { o_root=$(mktemp -d "${spareRootPrefix('$o_uid')}XXXXXX" 2>/dev/null) && o_receive "$2"; } || o_give_up "$1"
    o_say stored "$o_root/$2"
  fi
  o_say has "$1"
}
o_try_node() {
  o_node=$(command -v "$1") || { o_say tried "$2: not found"; return 1; }
  o_is_recent_node "$o_node" || { o_say tried "$o_node: $o_version"; false; }
}
o_has_runtime() { o_is_recent_node "$1/node"; }`;

function findNode({ nodePath, params }: LauncherSettings): string {
  const chosen = quote(params.plm_node_path);
  if (params.plm_node_path) return `o_try_node ${chosen} ${chosen} || o_give_up chosen-node`;
  const ours = quote(nodePath);
  const entry = quote(runtimeEntry());
  return `
{ ${notPlanted(nodePath)}; } 2>/dev/null && o_try_node ${ours} ${ours} || o_try_node node 'node on PATH' || {
  o_obtain runtime ${entry} o_has_runtime
  o_try_node "$o_root"/${entry}/node 'our own' || o_give_up runtime
}`;
}

/** For any other host: checks everything, and asks for what is missing. */
export function searchScript(
  settings: LauncherSettings,
  build: Build,
  daemon: Payload,
  option: string,
): string {
  return `{ ${CACHE_FUNCTIONS}
o_has_daemon() { o_is_intact "$1" ${quote(manifestLine(daemon))} && [ -x "$1/shepherd" ]; }
o_uid=$(id -u) o_arch=$(uname -m)
[ "$o_arch" = ${quote(build.arch)} ] || { o_say tried "$o_arch"; o_give_up architecture; }
${findNode(settings)}
o_say found "$o_node"
if ${seesOurBuild(settings.payloadDir, build.id)}; then
  o_daemon=${quote(settings.payloadDir)}
else
  o_obtain daemon ${quote(daemon.entry)} o_has_daemon
  o_daemon=$o_root/${quote(daemon.entry)}
fi
${execDaemon('"$o_daemon"', '"$o_node"', option)}
exit 1; }\n`;
}
