#!/bin/bash
# A rank that speaks PMI-1, says who it is, and works in step with the others for about a second.
# With the argument `spawn`, rank 0 starts two more.

reply() { read -r -u "$PMI_FD" answer || exit 9; }
pmi() { echo "cmd=$*" >&"$PMI_FD" && reply; }
parent_of() { read -r _ _ _ parent _ <"/proc/$1/stat" && echo "$parent"; }

pmi init pmi_version=1 pmi_subversion=1
echo "up $HOSTNAME $$ $PPID $(parent_of "$(parent_of $PPID)")"
# A helper in a session of its own, which only a complete clean-up finds.
setsid sleep 600 >/dev/null 2>&1 &
helper=$!

if [[ $1 == spawn && $PMI_RANK == 0 ]]; then
  printf '%s\n' mcmd=spawn nprocs=2 "execname=$0" totspawns=1 spawnssofar=1 argcnt=0 preput_num=0 info_num=0 \
    endcmd >&"$PMI_FD"
  reply
fi
for step in {1..10}; do
  pmi barrier_in
  echo "step $step"
  sleep 0.1
done
pmi finalize
kill $helper
echo "done ${ORTE_RESTART_COUNT:-0}"
