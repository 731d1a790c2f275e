// Builds dist/daemon/: the shepherd, one bundle for each command, and their V8 code caches.
// The folder is flat and complete, because it is also what a host without this package is sent.

import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { basename, join, relative } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';
import { buildShepherd } from './build-shepherd.js';
import { compileC } from './compile-c.js';
import { portableSsh2 } from './portable-ssh2.js';

const COMMANDS = [
  'src/cli/mpirun.ts',
  'src/cli/orted.ts',
  'src/cli/orte-ps.ts',
  'src/cli/orte-top.ts',
  'src/cli/orte-dvm.ts',
  'tools/orte-clean.ts',
];
/**
 * The targets of `import()`. Each becomes a bundle that src/cli/start.ts loads on first use. That must come
 * before any rank starts, since the installation may be replaced under a running job.
 */
const LAZY = [
  'src/plm/launcher.ts',
  'src/cli/dvm/log.ts',
  'src/orted/clean-host.ts',
  'src/rmaps/hwloc-xml.ts',
];
/** These are compiled whole into their caches. */
const ON_LAUNCH_PATH = ['mpirun', 'orted', 'launcher'];

const nameOf = (source) => basename(source, '.ts');

const launchPath = (root) => ({
  name: 'launch-path',
  setup(bundler) {
    bundler.onResolve({ filter: /\.ts$/ }, ({ path, kind, resolveDir }) => {
      const lazy = kind === 'dynamic-import' && LAZY.includes(relative(root, join(resolveDir, path)));
      return lazy ? { path: `./${nameOf(path)}.cjs`, external: true } : undefined;
    });
    // Its Node build loads streams and looks for an addon.
    bundler.onResolve({ filter: /^msgpackr$/ }, ({ resolveDir, kind }) =>
      bundler.resolve('msgpackr/pack', { resolveDir, kind }),
    );
  },
});

function writeCodeCache(out, name) {
  const eager = ON_LAUNCH_PATH.includes(name);
  if (eager) setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(join(out, `${name}.cjs`), 'latin1'), { filename: `${name}.cjs` });
  // V8 rejects a cache that was written under other flags than the reader's.
  if (eager) setFlagsFromString('--lazy');
  writeFileSync(join(out, `${name}.cache`), script.createCachedData());
}

export async function buildDaemon({ root, dist }) {
  const out = join(dist, 'daemon');
  const sources = [...COMMANDS, ...LAZY];
  const common = {
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    format: 'cjs',
    outdir: out,
    outExtension: { '.js': '.cjs' },
    logLevel: 'error',
  };
  mkdirSync(out, { recursive: true });
  copyFileSync(join(root, 'scripts/start.sh'), join(out, 'start.sh'));
  await Promise.all([
    buildShepherd(root, join(out, 'shepherd')),
    compileC(join(root, 'native/hwloc-export'), join(out, 'hwloc-export'), ['-s', '-ldl']),
    // An old Node must get far enough to say that it is too old.
    build({ ...common, entryPoints: ['src/cli/start.ts'], target: 'node8' }),
    build({ ...common, entryPoints: ['src/cli/snapshot.ts'], target: 'node20' }),
    build({
      ...common,
      entryPoints: Object.fromEntries(sources.map((source) => [nameOf(source), source])),
      target: 'node20',
      supported: { 'dynamic-import': false },
      minifySyntax: true,
      minifyWhitespace: true,
      banner: { js: "(function (module, require) { 'use strict';" },
      footer: { js: '})' },
      plugins: [launchPath(root), portableSsh2],
    }),
  ]);
  for (const source of sources) writeCodeCache(out, nameOf(source));
}

function nameByContent(out) {
  const sha256 = (data) => createHash('sha256').update(data).digest('hex');
  const names = readdirSync(out).sort();
  const files = Object.fromEntries(names.map((name) => [name, sha256(readFileSync(join(out, name)))]));
  const id = sha256(JSON.stringify(files)).slice(0, 24);
  writeFileSync(join(out, `id-${id}`), '');
  files[`id-${id}`] = sha256('');
  writeFileSync(
    join(out, 'build.json'),
    JSON.stringify({ id, arch: machine(), node: process.version, files }),
  );
}

/** Adds the link checker, and names the folder's contents by their hash. */
export function sealDaemon(dist) {
  const [out, rank] = [join(dist, 'daemon'), join(dist, 'rank')];
  copyFileSync(join(rank, 'check-links.js'), join(out, 'check-links.mjs'));
  for (const name of readdirSync(rank))
    if (name.endsWith('.node')) copyFileSync(join(rank, name), join(out, name));
  nameByContent(out);
}
