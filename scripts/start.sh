# Starts Node behind the shepherd's front, for every command and on every host. It is sourced, with
# orte_command, orte_payload and orte_node set, and the command's arguments in "$@".
# orte_libraries may hold the LD_LIBRARY_PATH that this Node needs.

orte_made=$orte_payload/snapshot
if [ -r "$orte_made/libraries" ] && [ "$orte_node" -ef "$orte_made/node" ]; then
  read -r orte_libraries <"$orte_made/libraries"
fi

# One arena saves address space. The rest keeps malloc from handing the buffers of bulk output back to the
# kernel, only to ask for them again.
orte_malloc=glibc.malloc.arena_max=1:glibc.malloc.top_pad=8388608
orte_malloc=$orte_malloc:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=33554432
# Huge pages spare Node 2,000 page faults. Daemons go without: in a VM, many at once are slow to get.
[ "$orte_command" = mpirun ] && orte_malloc=$orte_malloc:glibc.malloc.hugetlb=1

# Only an installation has snapshots: see scripts/build-snapshots.js.
case "$orte_command $1" in
  'orted --call' | 'orted --tls-link') orte_blob=$orte_made/orted-tls.blob ;;
  *) orte_blob=$orte_made/$orte_command.blob ;;
esac
if [ -r "$orte_blob" ] && [ -r "$orte_made/fits.sh" ] && . "$orte_made/fits.sh"; then
  set -- $orte_flags "$orte_blob" -- "$orte_payload" "$@"
else
  set -- "$orte_payload/start.cjs" "$orte_command" "$@"
fi

# Until it has a handler, Node answers SIGUSR1 by opening its debugger. It cannot listen on this address.
exec "$orte_payload/shepherd" run "$orte_command" "GLIBC_TUNABLES=$orte_malloc" \
  ${orte_libraries:+"LD_LIBRARY_PATH=$orte_libraries"} -- "$orte_node" '--inspect-port=[ff02::1]:0' "$@"
