// Finds the MPI libraries that a Python would load through mpi4py, without running it.

import { dirname } from 'node:path';
import type { ByteText, Environment } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { linkedMpi } from './linked-mpi.ts';

const VERSION_FOLDER = /^python3(\.\d+t?)?$/;
const EXTENSION = /^MPI\..*\.so$/;
/** A wheel has an extension for each kind of MPI, and looks for the library in its own prefix first. */
const LIBRARY_OF_WHEEL = /^libmpi\.so\.\d+$/;

/** Every copy that it might import counts, since only Python knows which comes first. */
export async function mpi4pyLibraries(python: ByteText, env: Environment, files: Files): Promise<ByteText[]> {
  const list = (folder: ByteText): Promise<ByteText[]> => files.list(folder).catch(() => []);
  // A virtual environment's Python is a link to that of its base.
  const prefixes = [python, await files.realPath(python)].map((path) => dirname(dirname(path)));
  const sites = env.PYTHONPATH?.split(':').filter(Boolean) ?? [];
  const libraries: ByteText[] = [];
  const inPrefixes: ByteText[] = [];
  for (const prefix of new Set([
    ...prefixes,
    `${env.HOME}/.local`,
    ...(prefixes[1] === '/usr' ? ['/usr/local'] : []),
  ])) {
    const names = await list(`${prefix}/lib`);
    for (const name of names.filter((each) => VERSION_FOLDER.test(each)))
      sites.push(`${prefix}/lib/${name}/site-packages`, `${prefix}/lib/${name}/dist-packages`);
    inPrefixes.push(
      ...names.filter((each) => LIBRARY_OF_WHEEL.test(each)).map((name) => `${prefix}/lib/${name}`),
    );
  }
  let isInstalled = false;
  for (const site of sites) {
    for (const name of (await list(`${site}/mpi4py`)).filter((each) => EXTENSION.test(each))) {
      const library = await linkedMpi(`${site}/mpi4py/${name}`, env, files);
      if (library) libraries.push(library);
      isInstalled = true;
    }
  }
  for (const path of isInstalled ? inPrefixes : []) libraries.push(await files.realPath(path));
  return libraries;
}
