// Reads the ssh options of plm_rsh_args as the configuration that they stand for.

import { toByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { parseLine, readConfig, type ConfigOrigin, type Directive } from './config-file.ts';

const TAKES_A_VALUE = 'BbcDEeFIiJLlmOoPpQRSWw';
const KEYWORDS: Readonly<Record<string, string>> = {
  c: 'ciphers',
  i: 'identityfile',
  J: 'proxyjump',
  l: 'user',
  m: 'macs',
  p: 'port',
};
const SWITCHES: Readonly<Record<string, string>> = { 4: 'AddressFamily inet', 6: 'AddressFamily inet6' };
/** Quiet, no terminal and no X11, which is how we run anyway. */
const WITHOUT_EFFECT = 'qTx';

/** As getopt reads them. A word that is no option comes with an empty letter. */
function readFlags(args: readonly string[]): [letter: string, value: string][] {
  const flags: [string, string][] = [];
  const rest = [...args];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, letter = '', tail = ''] = /^-(.)(.*)$/s.exec(word) ?? [];
    const takesValue = letter !== '' && TAKES_A_VALUE.includes(letter);
    flags.push([letter, takesValue ? tail || (rest.shift() ?? '') : word]);
    if (!takesValue && tail) rest.unshift(`-${tail}`);
  }
  return flags;
}

async function directivesOf([letter, value]: [string, string], origin: ConfigOrigin): Promise<Directive[]> {
  const keyword = KEYWORDS[letter];
  const line = SWITCHES[letter];
  if (keyword) return [{ kind: 'option', keyword, values: [value] }];
  if (line || letter === 'o') return parseLine(line ?? value, origin);
  if (letter === 'F' && (value === 'none' || (await origin.files.stat(toByteText(value))))) return [];
  return letter && WITHOUT_EFFECT.includes(letter) ? [] : [{ kind: 'opaque', what: `-${letter}` }];
}

/** All that ssh would read, in its order: the options, then the user's file and the system's, or that of -F. */
export async function readDirectives(
  args: readonly string[],
  home: string,
  files: Files,
): Promise<Directive[]> {
  const origin = { directory: `${home}/.ssh`, home, depth: 0, checked: false, files };
  const flags = readFlags(args);
  const options = (await Promise.all(flags.map((flag) => directivesOf(flag, origin)))).flat();
  const chosen = flags.findLast(([letter]) => letter === 'F')?.[1];
  if (chosen !== undefined)
    return chosen === 'none' ? options : [...options, await readConfig(chosen, origin)];
  return [
    ...options,
    await readConfig(`${home}/.ssh/config`, { ...origin, checked: true }),
    await readConfig('/etc/ssh/ssh_config', { ...origin, directory: '/etc/ssh' }),
  ];
}
