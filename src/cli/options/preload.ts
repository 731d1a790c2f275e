// What --preload-binary and --preload-files send, and under which names.

import { posix } from 'node:path';
import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { PreloadItem } from '../../core/preload.ts';
import { UserError } from '../../core/user-error.ts';
import type { Command } from '../../core/world.ts';
import type { Context } from './context.ts';
import { has, valuesOf } from './scan.ts';

/** A path below the caller's directory keeps its folders. Any other keeps only its last part. */
function nameOf(path: ByteText, cwd: ByteText): ByteText {
  const plain = posix.normalize(path).replace(/(?<=.)\/$/, '');
  const isBelow = !plain.startsWith('/') && plain.split('/')[0] !== '..';
  return isBelow ? plain : posix.basename(posix.resolve(cwd, path)) || '.';
}

/** Also gives the commands as they are to be run on the files that were sent. */
export function withPreload(
  { options, environment, cwd }: Context,
  commands: readonly Command[],
): { commands: readonly Command[]; preload: PreloadItem[] } {
  const lists = valuesOf(options, 'preload-files');
  const paths = lists.flatMap((list) => list.split(',')).filter(Boolean);
  if (lists.length > 0 && paths.length === 0) throw new UserError('--preload-files names no file');
  const preload: PreloadItem[] = paths.map((path) => ({ path, cwd, name: nameOf(path, cwd) }));
  const sendsPrograms = has(options, 'preload-binary') && !has(options, 'check-links');
  if (!sendsPrograms && preload.length === 0) return { commands, preload };

  const onHosts = commands.map((command): Command => {
    const cwdRule = command.cwdRule === 'given' ? 'given' : 'preloaded';
    if (!sendsPrograms) return { ...command, cwdRule };
    const path = defined(command.argv[0]);
    const name = posix.basename(path);
    const folders = [...command.searchPath, ...(environment.PATH?.split(':') ?? []), '.'];
    preload.push({ path, cwd, folders, name });
    return { ...command, cwdRule, argv: command.argv.with(0, `./${name}`) };
  });
  return { commands: onHosts, preload };
}
