# Sourced by each command: builds on first use, then starts Node with nothing of the caller's in its way.
# It is bash because dash drops exported functions such as `module` from the environment.

orte_root=${BASH_SOURCE%/*}/..
if [[ ! -e $orte_root/dist/built-for-${BASH_VERSINFO[5]%%-*} ]]; then
  node "$orte_root/scripts/build.js" --if-stale </dev/null >&2 || exit
fi

# These slow or alter our own Node. The ranks get them back.
for orte_name in NODE_OPTIONS NODE_EXTRA_CA_CERTS; do
  if [[ -n ${!orte_name+set} ]]; then
    export "ORTE_SAVED_$orte_name=${!orte_name}"
    unset "$orte_name"
  fi
done

# Node raises this limit and forgets nohup before any of our code runs.
export ORTE_START=$(ulimit -Sn; trap -p HUP)

exec node "$orte_root/dist/daemon/start.cjs" "$orte_command" "$@"
