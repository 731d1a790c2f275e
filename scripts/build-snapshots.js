// Builds start-up snapshots of mpirun and orted, which take a third off their start. One works only with
// the very Node and kind of CPU that made it, so they are made where the package is used, and fits.sh
// says whether they can be. Where they cannot, or cannot be built, the commands start from start.cjs.

import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeFailure, noteSkipped } from './notes.js';
import { trimSnapshot } from './trim-snapshot.js';

/** Each with the flag that sets it back to V8's default. */
const CHANGED_FLAGS = {
  // Seeding V8's hashes afresh takes 2 ms, and our tables hold only the user's own data.
  '--no-rehash-snapshot': '--rehash-snapshot',
  // Its code costs a launch more to make than it saves.
  '--no-sparkplug': '--sparkplug',
  // Otherwise a pattern that is used twice is compiled twice.
  '--regexp-tier-up-ticks=0': '--regexp-tier-up-ticks=1',
  // Left alone, the young generation of a busy daemon grows to 48 MiB.
  '--max-semi-space-size=1': '--max-semi-space-size=0',
};
const V8_FLAGS = Object.keys(CHANGED_FLAGS);
const NODE_FLAGS = [...V8_FLAGS, '--v8-pool-size=1'];
/**
 * `loadedLater` are the built-in modules that it may load once it runs: for ssh2, a scheduler's daemons, the terminal
 * and the control socket. A daemon whose link is in TLS has a larger snapshot of its own. Node cannot put `tls` in one.
 */
const SNAPSHOTS = {
  mpirun: { command: 'mpirun', loadedLater: /crypto|dns|tty|cluster|fs\/streams|sync_write/ },
  orted: { command: 'orted', loadedLater: /sync_write/ },
  'orted-tls': { command: 'orted', loaded: ['crypto'], loadedLater: /tls|js_stream|sync_write/ },
};
const CPU = '/sys/devices/system/cpu/modalias';

/** Beside it, `node-time` has the time of the binary that `node` links to, and `cpu` is a copy of CPU. */
const FITS = `# Sourced by start.sh. It succeeds if the snapshots fit that Node on this CPU.
orte_flags='${NODE_FLAGS.join(' ')} --snapshot-blob'
[ "$orte_node" -ef "$orte_made/node" ] &&
  ! [ "$orte_node" -nt "$orte_made/node-time" ] && ! [ "$orte_node" -ot "$orte_made/node-time" ] &&
  { read -r orte_cpu <${CPU} && read -r orte_made_on <"$orte_made/cpu"; } 2>/dev/null &&
  [ "$orte_cpu" = "$orte_made_on" ]
`;

const run = (env, program, ...args) =>
  spawnSync(program, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
    timeout: 60_000,
  });

function mustRun(env, program, ...args) {
  const result = run(env, program, ...args);
  if (result.status !== 0) throw new Error(describeFailure(result));
}

/** The commands start this very Node, whatever the caller's PATH and LD_LIBRARY_PATH are. */
function recordNode(folder) {
  symlinkSync(process.execPath, join(folder, 'node'));
  if (run({}, process.execPath, '--version').status === 0) return {};
  const { LD_LIBRARY_PATH = '' } = process.env;
  writeFileSync(join(folder, 'libraries'), `${LD_LIBRARY_PATH}\n`);
  return { LD_LIBRARY_PATH };
}

function buildInto(folder, payloadDir, env) {
  const cpu = readFileSync(CPU);
  const blobOf = (name) => join(folder, `${name}.blob`);
  const nodeOn = (name) => [process.execPath, ...NODE_FLAGS, '--snapshot-blob', blobOf(name)];
  function build(name) {
    const { command, loaded = [], loadedLater } = SNAPSHOTS[name];
    const script = [
      join(payloadDir, 'snapshot.cjs'),
      payloadDir,
      command,
      V8_FLAGS.join(' '),
      Object.values(CHANGED_FLAGS).join(' '),
      ...loaded,
    ];
    mustRun(env, ...nodeOn(name), '--build-snapshot', ...script);
    if (!trimSnapshot(blobOf(name), loadedLater))
      noteSkipped(`trimming the snapshot of ${name}`, `Node.js ${process.version} has another format`);
  }
  function tryOut(name, ...args) {
    const front = [
      join(payloadDir, 'shepherd'),
      'run',
      SNAPSHOTS[name].command,
      ...Object.entries(env).map((entry) => entry.join('=')),
    ];
    mustRun({}, ...front, '--', ...nodeOn(name), '--', payloadDir, ...args);
  }
  for (const name of Object.keys(SNAPSHOTS)) build(name);
  tryOut('mpirun', '-np', '2', 'true');
  tryOut('orted', '--help');
  tryOut('orted-tls', '--help');
  mustRun({}, 'touch', '-r', process.execPath, join(folder, 'node-time'));
  writeFileSync(join(folder, 'cpu'), cpu);
  writeFileSync(join(folder, 'fits.sh'), FITS);
}

/** The folder is made even if it gets no snapshots, so that bin/launch.bash does not try again. */
export function buildSnapshots(payloadDir) {
  const fresh = mkdtempSync(`${payloadDir}-snapshot-`);
  try {
    const env = recordNode(fresh);
    try {
      buildInto(fresh, payloadDir, env);
    } catch (error) {
      noteSkipped('start-up snapshots', error.message);
    }
    chmodSync(fresh, 0o755);
    if (!existsSync(join(payloadDir, 'snapshot'))) renameSync(fresh, join(payloadDir, 'snapshot'));
  } finally {
    rmSync(fresh, { recursive: true, force: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  buildSnapshots(fileURLToPath(new URL('../dist/daemon', import.meta.url)));
