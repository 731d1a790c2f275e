// Builds start-up snapshots of mpirun and orted, which take a third off their start. One works only with
// the very Node and kind of CPU that made it, so they are made where the package is used, and fits.sh
// says whether they can be. Where they cannot, or cannot be built, the commands start from start.cjs.

import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { trimSnapshot } from './trim-snapshot.js';

const V8_FLAGS = [
  // Seeding V8's hashes afresh takes 2 ms, and our tables hold only the user's own data.
  '--no-rehash-snapshot',
  // Its code costs a launch more to make than it saves.
  '--no-sparkplug',
  // Left alone, the young generation of a busy daemon grows to 48 MiB.
  '--max-semi-space-size=1',
];
const NODE_FLAGS = [...V8_FLAGS, '--v8-pool-size=1'];
/** Keeps malloc from handing the buffers of bulk output back to the kernel, only to ask for them again. */
const MALLOC =
  'glibc.malloc.top_pad=8388608:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=33554432';
/** The built-in modules that a command may load later: for ssh2, the terminal and the control socket. */
const LOADED_LATER = { mpirun: /crypto|dns|tty|cluster|fs\/streams|sync_write/, orted: /sync_write/ };
const CPU = '/sys/devices/system/cpu/modalias';

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

function fitsScript() {
  return `# Sourced with orte_node and orte_payload set. It succeeds if the snapshots fit that Node on this CPU.
orte_malloc=GLIBC_TUNABLES=${MALLOC}
orte_flags='${NODE_FLAGS.join(' ')} --snapshot-blob'
[ "$orte_node" -ef ${quote(process.execPath)} ] &&
  ! [ "$orte_node" -nt "$orte_payload/snapshot/node" ] && ! [ "$orte_node" -ot "$orte_payload/snapshot/node" ] &&
  { read -r orte_cpu <${CPU}; } 2>/dev/null && [ "$orte_cpu" = ${quote(readFileSync(CPU, 'utf8').trim())} ]
`;
}

function buildInto(folder, payloadDir) {
  const succeeds = (program, ...args) =>
    spawnSync(program, args, { env: { PATH: process.env.PATH }, stdio: 'ignore', timeout: 60_000 }).status ===
    0;
  const node = (command, ...args) =>
    succeeds(process.execPath, ...NODE_FLAGS, '--snapshot-blob', join(folder, `${command}.blob`), ...args);
  const build = (command) =>
    node(
      command,
      '--build-snapshot',
      join(payloadDir, 'snapshot.cjs'),
      payloadDir,
      command,
      V8_FLAGS.join(' '),
    );
  const trim = (command) => (trimSnapshot(join(folder, `${command}.blob`), LOADED_LATER[command]), true);
  const works =
    existsSync(CPU) &&
    Object.keys(LOADED_LATER).every((command) => build(command) && trim(command)) &&
    node('mpirun', '--', payloadDir, '-np', '2', 'true') &&
    node('orted', '--', payloadDir, '--help') &&
    succeeds('touch', '-r', process.execPath, join(folder, 'node'));
  if (works) writeFileSync(join(folder, 'fits.sh'), fitsScript());
}

/** The folder is made even if it gets no snapshots, so that bin/launch.bash does not try again. */
export function buildSnapshots(payloadDir) {
  const fresh = mkdtempSync(`${payloadDir}-snapshot-`);
  try {
    buildInto(fresh, payloadDir);
    chmodSync(fresh, 0o755);
    if (!existsSync(join(payloadDir, 'snapshot'))) renameSync(fresh, join(payloadDir, 'snapshot'));
  } finally {
    rmSync(fresh, { recursive: true, force: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  buildSnapshots(fileURLToPath(new URL('../dist/daemon', import.meta.url)));
