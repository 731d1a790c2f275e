// Runs one small job, through a real daemon on this host, and keeps the V8 code caches that result. They
// hold just the functions that a launch runs, and load in half the time of a cache of everything.

import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const HOOK = fileURLToPath(new URL('rehearsal-hook.cjs', import.meta.url));
const RANK = `for command in 'init pmi_version=1 pmi_subversion=1' get_maxes get_appnum get_my_kvsname \\
  'put key=k value=00' barrier_in 'get key=k' 'get key=PMI_process_mapping' finalize; do
  echo "cmd=$command" >&3; read -r reply <&3; done; echo done`;

/** Where the job cannot run, as in a sandbox with no loopback, the caches stay as they are. */
export function rehearse(payloadDir) {
  const stage = mkdtempSync(`${payloadDir}-rehearsal-`);
  const script = (name, text) => (
    writeFileSync(join(stage, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 }),
    join(stage, name)
  );
  const node = script(
    'node',
    'LD_LIBRARY_PATH=$REHEARSAL_LIBRARIES exec "$REHEARSAL_NODE" -r "$REHEARSAL_HOOK" "$@"',
  );
  script('agent', 'shift; exec sh -c "$*"');
  const options = [
    '--mca',
    'plm_rsh_agent',
    './agent',
    '--mca',
    'plm_node_path',
    node,
    '-H',
    'localhost:2,understudy:1',
  ];
  const { status } = spawnSync(
    join(payloadDir, 'shepherd'),
    ['run', 'mpirun', '--', node, join(payloadDir, 'start.cjs'), 'mpirun', ...options, 'sh', '-c', RANK],
    {
      cwd: stage,
      env: {
        PATH: process.env.PATH,
        HOME: stage,
        REHEARSAL_NODE: process.execPath,
        REHEARSAL_LIBRARIES: process.env.LD_LIBRARY_PATH ?? '',
        REHEARSAL_HOOK: HOOK,
        REHEARSAL_STAGE: stage,
      },
      stdio: 'ignore',
      timeout: 60_000,
      killSignal: 'SIGKILL',
    },
  );
  for (const name of status === 0 ? readdirSync(stage) : []) {
    if (name.endsWith('.cache')) renameSync(join(stage, name), join(payloadDir, name));
  }
  rmSync(stage, { recursive: true });
}
