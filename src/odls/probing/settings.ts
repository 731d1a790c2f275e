// Reads what the user and the site have told Open MPI and UCX, so that no hint of ours overrides it.

import { dirname } from 'node:path';
import type { ByteText, Environment } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';

const PARAMETER_FILE = 'openmpi-mca-params.conf';
const DEBIAN_LIBRARY = /^\/usr\/lib\/[\w-]+-linux-gnu\/[^/]+$/;

/** `name = value`, or `--mca name value` or `-x name=value` as tuning files have it. */
const SETTING = /^\s*(?:--?mca\s+|-x\s+)?(\w+)(?:\s*=|\s|$)\s*(.*?)\s*(?:#.*)?$/;

const prefixOf = (library: ByteText): ByteText => dirname(dirname(library));

/** Later files win. */
async function readSettings(paths: ByteText[], files: Files): Promise<Map<string, ByteText>> {
  const settings = new Map<string, ByteText>();
  for (const path of paths) {
    const text = (await files.readIfRegular(path)).toString('latin1');
    for (const line of text.replace(/^\xef\xbb\xbf/, '').split(/\r?\n/)) {
      const [, name, value = ''] = SETTING.exec(line) ?? [];
      if (name) settings.set(name, value);
    }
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
  if (await files.stat(`${site}/openmpi-mca-params-override.conf`)) return undefined;
  return readSettings([`${site}/${PARAMETER_FILE}`, `${env.HOME}/.openmpi/mca-params.conf`], files);
}

/** The names that UCX's files set, in any of their sections. */
export async function ucxFileSettings(library: ByteText, env: Environment, files: Files): Promise<string[]> {
  const directories = ['/etc/ucx', `${prefixOf(library)}/etc/ucx`, env.HOME, env.UCX_CONFIG_DIR, env.PWD];
  const paths = directories.flatMap((directory) => (directory ? `${directory}/ucx.conf` : []));
  return [...(await readSettings(paths, files)).keys()];
}
