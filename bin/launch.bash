# Sourced by each command: builds on first use, then starts Node with nothing of the caller's in its way.
# It is bash because dash drops exported functions such as `module` from the environment.

# These slow or alter our own Node. The ranks get them back.
for orte_name in NODE_OPTIONS NODE_EXTRA_CA_CERTS GLIBC_TUNABLES; do
  if [[ -n ${!orte_name+set} ]]; then
    export "ORTE_SAVED_$orte_name=${!orte_name}"
    unset "$orte_name"
  fi
done

hash node || exit 127
orte_node=${BASH_CMDS[node]} orte_root=${BASH_SOURCE%/*}/..
orte_payload=$orte_root/dist/daemon
if [[ ! -e $orte_root/dist/built-for-${BASH_VERSINFO[5]%%-*} ]]; then
  node "$orte_root/scripts/build.js" --if-stale </dev/null >&2 || exit
elif [[ ! -d $orte_payload/snapshot && -w $orte_root/dist ]]; then
  node "$orte_root/scripts/build-snapshots.js" </dev/null >/dev/null 2>&1
fi

# Node raises this limit and forgets nohup before any of our code runs.
export ORTE_START=$(ulimit -Sn; trap -p HUP)

if [[ $orte_command = mpirun && -r $orte_payload/snapshot/fits.sh ]] && . "$orte_payload/snapshot/fits.sh"; then
  # Huge pages spare Node 2,000 page faults. Daemons go without: in a VM, many at once are slow to get.
  export "$orte_malloc:glibc.malloc.hugetlb=1"
  exec node $orte_flags "$orte_payload/snapshot/mpirun.blob" -- "$orte_payload" "$@"
fi
exec node "$orte_payload/start.cjs" "$orte_command" "$@"
