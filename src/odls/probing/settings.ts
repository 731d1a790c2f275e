// Reads what the user and the site have told Open MPI and UCX, so that no hint of ours overrides it.

import { dirname } from 'node:path';
import { parseEnvironment, type ByteText, type Environment } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { paramLineToWords } from '../../core/params/param-line.ts';
import { meaningfulLines } from '../../core/text-lines.ts';
import { linkedMpi } from './linked-mpi.ts';

const PARAMETER_FILE = 'openmpi-mca-params.conf';
const OVERRIDE_FILE = 'openmpi-mca-params-override.conf';
/** Debian's and Red Hat's. */
const SYSTEM_FOLDERS = ['/etc/openmpi', '/etc/openmpi-x86_64', '/etc/openmpi-aarch64'];
const DEBIAN_LIBRARY = /^\/usr\/lib\/[\w-]+-linux-gnu\/[^/]+$/;

const prefixOf = (library: ByteText): ByteText => dirname(dirname(library));

/** These files are the library's own, so a line that we cannot read is for it to complain of. */
function settingsIn(line: ByteText): [name: string, value: ByteText][] {
  let words: ByteText[];
  try {
    words = paramLineToWords(line);
  } catch {
    return [];
  }
  return words.flatMap((word, at): [string, ByteText][] => {
    const [name = '', value = ''] = words.slice(at + 1, at + 3);
    if (word === '-x') return Object.entries(parseEnvironment([name.includes('=') ? name : `${name}=`]));
    return /^--?mca$/.test(word) ? [[name, value]] : [];
  });
}

/** Later files win. */
async function readSettings(paths: ByteText[], files: Files): Promise<Map<string, ByteText>> {
  const settings = new Map<string, ByteText>();
  for (const path of paths) {
    const text = (await files.readIfRegular(path)).toString('latin1');
    for (const [line] of meaningfulLines(text))
      for (const [name, value] of settingsIn(line)) settings.set(name, value);
  }
  return settings;
}

/** Open MPI's parameters from its files. Undefined if the site's file is not where we know to look. */
export async function openMpiFileSettings(
  library: ByteText,
  env: Environment,
  files: Files,
): Promise<Map<string, ByteText> | undefined> {
  const site = DEBIAN_LIBRARY.test(library) ? '/etc/openmpi' : `${prefixOf(library)}/etc`;
  if (env.OPAL_PREFIX || env.OPAL_SYSCONFDIR || !(await files.stat(`${site}/${PARAMETER_FILE}`)))
    return undefined;
  // What is in this one may not be set anywhere else.
  if (await files.stat(`${site}/${OVERRIDE_FILE}`)) return undefined;
  return readSettings([`${site}/${PARAMETER_FILE}`, `${env.HOME}/.openmpi/mca-params.conf`], files);
}

/**
 * The parameters in the files of every Open MPI that a rank might load. Behind a script or Python we cannot tell
 * which one it will be, so this reads beside each folder that programs and libraries are looked for in.
 */
export async function possibleOpenMpiSettings(
  program: ByteText,
  env: Environment,
  files: Files,
): Promise<Map<string, ByteText>> {
  const listed = (...names: string[]): ByteText[] => names.flatMap((name) => env[name]?.split(/[:,]/) ?? []);
  const library = await linkedMpi(program, env, files);
  const prefixes = [
    ...[program, library ?? program].map(prefixOf),
    ...listed('PATH', 'LD_LIBRARY_PATH').map((folder) => dirname(folder)),
    ...listed('OPAL_PREFIX', 'CONDA_PREFIX'),
  ];
  const sites = [
    ...SYSTEM_FOLDERS,
    ...listed('OPAL_SYSCONFDIR', 'MPI_SYSCONFIG'),
    ...prefixes.map((prefix) => `${prefix}/etc`),
  ];
  const paths = [
    ...sites.flatMap((site) => [`${site}/${PARAMETER_FILE}`, `${site}/${OVERRIDE_FILE}`]),
    `${env.HOME}/.openmpi/mca-params.conf`,
    ...listed(
      'OMPI_MCA_mca_base_param_files',
      'OMPI_MCA_mca_param_files',
      'OMPI_MCA_mca_base_envar_file_prefix',
    ),
  ];
  return readSettings([...new Set(paths)], files);
}

/** The names that UCX's files set, in any of their sections. */
export async function ucxFileSettings(library: ByteText, env: Environment, files: Files): Promise<string[]> {
  const directories = ['/etc/ucx', `${prefixOf(library)}/etc/ucx`, env.HOME, env.UCX_CONFIG_DIR, env.PWD];
  const paths = directories.flatMap((directory) => (directory ? `${directory}/ucx.conf` : []));
  return [...(await readSettings(paths, files)).keys()];
}
