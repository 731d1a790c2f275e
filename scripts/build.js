// Builds dist/. With --if-stale, only if the sources, the packages, Node.js or the machine's kind have changed.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  chmodSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSnapshots } from './build-snapshots.js';
import { compileC } from './compile-c.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');
/** bin/launch.bash looks for this name. */
const stamp = `built-for-${execFileSync('/bin/bash', ['-pc', 'printf %s "${BASH_VERSINFO[5]%%-*}"'])}`;

/** The bundles hold these packages' code. An installed copy of ours has no lock file, so their versions count too. */
function hashPackages(hash) {
  const manifest = readFileSync(join(root, 'package.json'));
  const { resolve } = createRequire(import.meta.url);
  const installed = Object.keys(JSON.parse(manifest).dependencies).flatMap((name) =>
    resolve.paths(name).map((folder) => join(folder, name, 'package.json')),
  );
  const locks = ['package-lock.json', 'node_modules/.package-lock.json'].map((name) => join(root, name));
  hash.update(manifest);
  for (const path of [...locks, ...installed].filter(existsSync)) hash.update(readFileSync(path));
}

function hashSources() {
  // A snapshot fits only the very binary that made it.
  const hash = createHash('sha256').update(
    `${process.version} ${process.execPath} ${statSync(process.execPath).mtimeMs}`,
  );
  hashPackages(hash);
  // The verbs addon is built only where its headers are.
  hash.update(String(existsSync('/usr/include/rdma/rdma_cma.h')));
  for (const folder of ['examples', 'native', 'scripts', 'src', 'tools']) {
    for (const name of readdirSync(join(root, folder), { recursive: true }).sort()) {
      const path = join(root, folder, name);
      if (statSync(path).isFile()) hash.update(name).update(readFileSync(path));
    }
  }
  return hash.digest('hex');
}

/** A stage that ran on after another had failed would write into the folder that we have removed. */
async function whenAllEnded(stages) {
  await Promise.allSettled(stages);
  await Promise.all(stages);
}

async function buildInto(fresh) {
  const [{ buildRank }, { buildDaemon, sealDaemon }] = await Promise.all([
    import('./build-rank.js'),
    import('./build-daemon.js'),
  ]);
  const buildStarter = () => compileC(join(root, 'native/mpir'), join(fresh, 'mpirun-mpir'), ['-g', '-O0']);
  await whenAllEnded([buildRank({ root, dist: fresh }), buildDaemon({ root, dist: fresh }), buildStarter()]);
  sealDaemon(fresh);
  buildSnapshots(join(fresh, 'daemon'));
  // An installed package has no TypeScript to make its types again.
  const [oldTypes, newTypes] = [dist, fresh].map((folder) => join(folder, 'rank/types'));
  if (existsSync(oldTypes) && !existsSync(newTypes)) cpSync(oldTypes, newTypes, { recursive: true });
}

const sources = hashSources();
const isCurrent = () => existsSync(join(dist, stamp)) && readFileSync(join(dist, stamp), 'utf8') === sources;

if (!process.argv.includes('--if-stale') || !isCurrent()) {
  let fresh;
  try {
    // Built aside and renamed into place, so that no command ever sees half of a build.
    fresh = mkdtempSync(`${dist}-`);
    await buildInto(fresh);
    writeFileSync(join(fresh, stamp), sources);
    chmodSync(fresh, 0o755);
    if (!process.argv.includes('--if-stale') || !isCurrent()) {
      if (existsSync(dist)) renameSync(dist, `${fresh}-old`);
      renameSync(fresh, dist);
    }
  } catch (error) {
    const compiler = error.code === 'ENOENT' && error.syscall?.startsWith('spawn');
    console.error(
      `orte-ts could not be built: ${compiler ? 'it needs a C compiler (cc, or $CC)' : error.message}`,
    );
    process.exitCode = 1;
  } finally {
    if (fresh) for (const folder of [fresh, `${fresh}-old`]) rmSync(folder, { recursive: true, force: true });
  }
}
