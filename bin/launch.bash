# Sourced by each command: finds the Node that built it, builds on first use, and starts the command.
# It is bash because dash drops exported functions such as `module` from the environment.

# Before the ranks have started, these are dropped.
trap '' USR1 USR2

orte_root=${BASH_SOURCE%/*}/..
orte_payload=$orte_root/dist/daemon
orte_node=$orte_payload/snapshot/node
orte_built=$orte_root/dist/built-for-${BASH_VERSINFO[5]%%-*}

# Runs orte_node without the variables that are meant for the ranks.
orte_run_node() (
  unset "${!LD_@}" "${!NODE_@}"
  LD_LIBRARY_PATH=$orte_libraries PATH=$PATH:/usr/bin:/bin exec "$orte_node" "$@" </dev/null
)

# The first recent Node on PATH or in the system's folders. It gets the caller's libraries only if it must.
orte_find_node() {
  while read -r orte_node; do
    for orte_libraries in '' "$LD_LIBRARY_PATH"; do
      [[ $(orte_run_node --version 2>/dev/null) =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 20)) && return
    done
  done <<<"$(PATH=$PATH:/usr/local/bin:/usr/bin type -aP node)"
  echo "$orte_command: orte-ts needs Node.js 20 or later, and there is none on PATH" >&2
  exit 127
}

if [[ ! -e $orte_built || ! -x $orte_node ]]; then
  orte_find_node
  if [[ ! -e $orte_built ]]; then
    orte_run_node "$orte_root/scripts/build.js" --if-stale >&2 || exit
  elif [[ ! -d $orte_payload/snapshot && -w $orte_root/dist ]]; then
    orte_run_node "$orte_root/scripts/build-snapshots.js" >/dev/null 2>&1
  fi
fi
. "$orte_payload/start.sh"
