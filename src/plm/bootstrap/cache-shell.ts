// The shell functions that search and fill a host's cache. Variables start with o_ so that none that the login
// exported is changed. Functions in ( ) keep their umask, traps and directory to themselves.

import type { Payload } from '../../core/payload.ts';
import { MARKER } from '../remote-shell.ts';
import { cacheRoots, INCOMING_PREFIX, spareRootPrefix } from './cache-layout.ts';

/** The answer to "lacks": one line of NAME:SIZE:SHA256 words. */
export function manifestLine({ files }: Payload): string {
  return `${files.map(({ name, size, sha256 }) => `${name}:${size}:${sha256}`).join(' ')}\n`;
}

/** The other answer to "lacks". */
export const LOOK_AGAIN = '\n';

const [HOME_ROOT, ...OTHER_ROOTS] = cacheRoots('$o_home', '${TMPDIR:-/tmp}', '$o_uid').map(
  (root) => `"${root}"`,
);

/**
 * Every launch from a cache runs these, so they start few processes. A daemon's `.sums` has the names of its files,
 * and their checksums from when their SHA-256 was right. cksum takes a tenth of the time, but BusyBox may lack it.
 */
export const LOOK_UP_FUNCTIONS = String.raw`
o_are_private() {
  o_modes=
  for o_path; do [ -O "$o_path" ] || return; o_modes="$o_modes
d???--[-S]---*"; done
  case "
$(ls -ldn "$@")" in $o_modes) ;; *) false ;; esac
}
o_sum() { cd "$1" && for o_tool in cksum sha256sum; do command -v $o_tool >/dev/null && exec $o_tool $o_names; done; }
o_has_daemon() {
  [ -x "$1/shepherd" ] && { read -r o_names && read -r o_sums; } <"$1/.sums" &&
    set -- $(o_sum "$1" </dev/null) && [ "$*" = "$o_sums" ]
} 2>/dev/null
o_in_root() { case $o_root in /orte-ts | [!/]* | *'*') false ;; *) "$@" ;; esac; }
o_in_some_cache() {
  o_home=$XDG_CACHE_HOME
  [ -n "$o_home" ] || { [ -O "$HOME" ] && o_home=$HOME/.cache; }
  o_root=${HOME_ROOT}
  o_in_root "$@" && return
  o_uid=$(id -u)
  for o_root in ${OTHER_ROOTS.join(' ')} ${spareRootPrefix('$o_uid')}*; do o_in_root "$@" && return; done
  false
}`;

/**
 * `o_obtain KIND ENTRY` finds a payload or asks for it, and leaves its directory in o_entry. `o_try_node` leaves a
 * path in o_node. OpenSSL hashes three times as fast as a sha256sum that was built without it.
 */
export const CACHE_FUNCTIONS = String.raw`${LOOK_UP_FUNCTIONS}
o_say() { printf '%s\n' "${MARKER}$*"; }
o_give_up() { o_say gave-up "$1"; exit 1; }
o_node_runs() {
  o_version=$(unset LD_PRELOAD LD_AUDIT NODE_OPTIONS; LD_LIBRARY_PATH=$orte_libraries "$1" --version 2>&1 </dev/null) &&
    case $o_version in *v[2-9][0-9].* | *v[1-9][0-9][0-9].*) ;; *) false ;; esac
}
# The login's libraries are used only if Node does not run without them.
o_is_recent_node() {
  orte_libraries=
  o_node_runs "$1" || { orte_libraries=$LD_LIBRARY_PATH; [ -n "$orte_libraries" ] && o_node_runs "$1"; }
}
o_try_node() {
  o_node=$(command -v "$1") || { o_say tried "$2: not found"; return 1; }
  o_is_recent_node "$o_node" || { o_say tried "$o_node: $o_version"; false; }
}
o_has_runtime() { o_is_recent_node "$1/node"; }
o_is_cached() {
  o_are_private "$o_root" "$o_root/$2" && "o_has_$1" "$o_root/$2" && { touch -c "$o_root/$2" || :; }
} 2>/dev/null
o_matches_manifest() (
  cd "$1" || exit
  o_hashes=$(for o_file in $o_manifest; do echo "${'${o_file##*:} *${o_file%%:*}'}"; done)
  [ "$(openssl dgst -sha256 -r $o_names </dev/null)" = "$o_hashes" ] || echo "$o_hashes" | sha256sum -c >/dev/null
) 2>/dev/null
o_record_sums() { o_sums=$(o_sum "$1") && { echo $o_names && echo $o_sums; } >"$1/.sums"; } 2>/dev/null
o_receive() (
  o_unfit() { o_say tried "$o_root: $1"; exit 1; }
  umask 077
  mkdir -p "$o_root" 2>/dev/null || o_unfit 'cannot be created'
  o_are_private "$o_root" || o_unfit 'is not private to this user'
  o_new= o_names=
  trap 'rm -rf "$o_new"; rmdir "$o_root" 2>/dev/null' EXIT
  o_new=$(mktemp -d "$o_root/${INCOMING_PREFIX}XXXXXX" 2>/dev/null) || o_unfit 'is full or read-only'
  trap 'exit 1' HUP INT PIPE TERM
  { mkdir "$o_new/$2" && true >"$o_new/probe" && chmod 700 "$o_new/probe"; } 2>/dev/null || o_unfit 'is full'
  "$o_new/probe" 2>/dev/null || o_unfit 'is mounted noexec'
  for o_file in $o_manifest; do
    o_name=${'${o_file%%:*} o_size=${o_file#*:}'}
    o_names="$o_names $o_name"
    o_say send "$o_name"
    head -c "${'${o_size%:*}'}" | { cat >"$o_new/$2/$o_name" || cat >/dev/null; } 2>/dev/null
  done
  o_matches_manifest "$o_new/$2" || o_unfit 'is full, or what arrived is damaged'
  chmod 700 "$o_new/$2"/*
  o_is_sound=o_matches_manifest
  if [ "$1" = daemon ]; then
    o_record_sums "$o_new/$2" || o_unfit 'is full'
    o_is_sound=o_has_daemon
  fi
  # If another launch got there first its copy stays, unless it is damaged.
  mv "$o_new/$2" "$o_root/" 2>/dev/null || $o_is_sound "$o_root/$2" ||
    { mv "$o_root/$2" "$o_new/damaged" && mv "$o_new/$2" "$o_root/"; }
)
o_store() {
  for o_tool in sha256sum head mktemp; do
    command -v $o_tool >/dev/null || { o_say tried "$o_tool: not found"; return 1; }
  done
  o_in_some_cache o_receive "$@" ||
    { o_root=$(mktemp -d "${spareRootPrefix('$o_uid')}XXXXXX" 2>/dev/null) && o_receive "$@"; }
}
o_obtain() {
  until o_in_some_cache o_is_cached "$@"; do
    o_say lacks "$2"
    read -r o_manifest || exit
    [ -n "$o_manifest" ] || continue
    o_store "$@" || o_give_up "$1"
    [ "$1" = daemon ] || o_try_node "$o_root/$2/node" 'our own' || o_give_up "$1"
    break
  done
  o_entry=$o_root/$2
  o_say has "$o_entry"
}`;
