// Builds the library for TypeScript ranks: its addons, bundles and types, and the examples.

import { execFile } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { compileC, runCompiler } from './compile-c.js';
import { noteSkipped } from './notes.js';

const require = createRequire(import.meta.url);
const run = promisify(execFile);
const VERBS_LIBRARIES = ['-libverbs', '-lrdmacm'];

function compile(folder, output, libraries = []) {
  const headers = `-I${require('node-api-headers').include_dir}`;
  return compileC(folder, output, ['-shared', '-fPIC', '-fvisibility=hidden', headers, ...libraries]);
}

/** Links a call that only a recent enough rdma-core has, so that an error in our own code is never hidden. */
async function canBuildVerbs(scratch) {
  const probe = runCompiler(['-x', 'c', '-', '-o', scratch, ...VERBS_LIBRARIES]);
  probe.child.stdin.on('error', () => {}).end(`#include <rdma/rdma_cma.h>
    int main(void) { return ibv_is_fork_initialized() == IBV_FORK_UNNEEDED && rdma_establish(0); }`);
  return probe
    .then(
      () => true,
      () => false,
    )
    .finally(() => rmSync(scratch, { force: true }));
}

async function buildVerbs(root, out) {
  const addon = join(out, 'verbs.node');
  if (await canBuildVerbs(addon)) await compile(join(root, 'native/verbs'), addon, VERBS_LIBRARIES);
  else
    noteSkipped(
      'the verbs transport',
      'it needs the headers of libibverbs and librdmacm, from rdma-core 35 or later',
    );
}

/** An installed package comes with its types, and has no compiler to make them again. */
async function emitTypes(root, out) {
  let tsc;
  try {
    tsc = require.resolve('typescript/bin/tsc');
    require.resolve('@types/node/package.json');
  } catch {
    return noteSkipped('new type declarations', 'TypeScript is not installed');
  }
  const options =
    '--ignoreConfig --declaration --emitDeclarationOnly --noCheck --stripInternal --strict --types node';
  const target = '--target es2023 --lib es2023 --module nodenext --allowImportingTsExtensions --rootDir src';
  const args = [...`${options} ${target}`.split(' '), '--outDir', join(out, 'types'), 'src/rank/index.ts'];
  await run(process.execPath, [tsc, ...args], { cwd: root });
}

export async function buildRank({ root, dist }) {
  const out = join(dist, 'rank');
  mkdirSync(out, { recursive: true });
  const common = { absWorkingDir: root, bundle: true, platform: 'node', target: 'node20', format: 'esm' };
  const entryPoints = { index: 'src/rank/index.ts', 'check-links': 'src/rank/check-links/main.ts' };
  await Promise.all([
    emitTypes(root, out),
    compile(join(root, 'native/rank'), join(out, 'system.node')),
    buildVerbs(root, out),
    build({ ...common, entryPoints, outdir: out }),
    build({
      ...common,
      entryPoints: [entryPoints.index],
      outfile: join(out, 'index.cjs'),
      format: 'cjs',
      define: { 'import.meta.url': 'ownUrl' },
      banner: { js: `'use strict';\nconst ownUrl = require('node:url').pathToFileURL(__filename).href;` },
    }),
    build({
      ...common,
      entryPoints: ['examples/*.ts'],
      outdir: join(dist, 'examples'),
      bundle: false,
    }),
  ]);
}
