// Reads what the user and the site have told Open MPI and UCX, so that no hint of ours overrides it.

import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf, type ByteText, type Environment } from '../../core/byte-text.ts';

const PARAMETER_FILE = 'openmpi-mca-params.conf';
const DEBIAN_LIBRARY = /^\/usr\/lib\/[\w-]+-linux-gnu\/[^/]+$/;

/** `name = value`, or `--mca name value` or `-x name=value` as tuning files have it. */
const SETTING = /^\s*(?:--?mca\s+|-x\s+)?(\w+)(?:\s*=|\s|$)\s*(.*?)\s*(?:#.*)?$/;

const prefixOf = (library: ByteText): ByteText => dirname(dirname(library));

/** Later files win. */
function readSettings(paths: ByteText[]): Map<string, ByteText> {
  const settings = new Map<string, ByteText>();
  for (const path of paths.map(bytesOf).filter((path) => existsSync(path))) {
    for (const line of readFileSync(path, 'latin1')
      .replace(/^\xef\xbb\xbf/, '')
      .split(/\r?\n/)) {
      const [, name, value = ''] = SETTING.exec(line) ?? [];
      if (name) settings.set(name, value);
    }
  }
  return settings;
}

/** Open MPI's parameters from its files. Undefined if the site's file is not where we know to look. */
export function openMpiFileSettings(library: ByteText, env: Environment): Map<string, ByteText> | undefined {
  const site = DEBIAN_LIBRARY.test(library) ? '/etc/openmpi' : `${prefixOf(library)}/etc`;
  if (env.OPAL_PREFIX || env.OPAL_SYSCONFDIR || !existsSync(bytesOf(`${site}/${PARAMETER_FILE}`)))
    return undefined;
  // What is in this one may not be set anywhere else.
  if (existsSync(bytesOf(`${site}/openmpi-mca-params-override.conf`))) return undefined;
  return readSettings([`${site}/${PARAMETER_FILE}`, `${env.HOME}/.openmpi/mca-params.conf`]);
}

/** The names that UCX's files set, in any of their sections. */
export function ucxFileSettings(library: ByteText, env: Environment): string[] {
  const directories = ['/etc/ucx', `${prefixOf(library)}/etc/ucx`, env.HOME, env.UCX_CONFIG_DIR, env.PWD];
  return [
    ...readSettings(directories.flatMap((directory) => (directory ? `${directory}/ucx.conf` : []))).keys(),
  ];
}
