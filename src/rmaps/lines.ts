// Reads the line-based files that users give: hostfiles, rankfiles, appfiles and parameter files.

import { closeSync, openSync, readSync } from 'node:fs';
import { bytesOf, readable, type ByteText } from '../core/byte-text.ts';
import { mayBlock } from '../core/front.ts';
import { systemReason } from '../core/system-error.ts';
import { meaningfulLines } from '../core/text-lines.ts';
import { located, UserError } from '../core/user-error.ts';

/** Room for a rankfile of a million ranks and more. */
const MAX_MEGABYTES = 64;

/** In pieces, because the file may be a pipe or a device with no end. */
function readText(path: ByteText): ByteText {
  const descriptor = openSync(bytesOf(path), 'r');
  try {
    const buffer = Buffer.allocUnsafe(65_536);
    let text = '';
    for (let length; (length = readSync(descriptor, buffer)) > 0;) {
      const piece = buffer.toString('latin1', 0, length);
      if (piece.includes('\0')) throw new Error('it is not plain text; save it as UTF-8');
      text += piece;
      if (text.length > MAX_MEGABYTES << 20) throw new Error(`it is larger than ${MAX_MEGABYTES} MiB`);
    }
    return text;
  } finally {
    closeSync(descriptor);
  }
}

/** `path` as seen from the directory `cwd`. `..` is left to the kernel, which knows the symbolic links. */
export function pathFrom(cwd: ByteText, path: ByteText): ByteText {
  return path.startsWith('/') ? path : `${cwd.replace(/\/$/, '')}/${path.replace(/^(\.\/+)+/, '')}`;
}

export interface UserFile {
  /** For messages: `hostfile hosts`. */
  readonly origin: string;
  readonly path: ByteText;
}

export function userFile(kind: string, cwd: ByteText, path: ByteText): UserFile {
  return { origin: `${kind} ${readable(path)}`, path: pathFrom(cwd, path) };
}

export function readUserFile({ origin, path }: UserFile): ByteText {
  try {
    return mayBlock(readable(path), () => readText(path));
  } catch (error) {
    throw new UserError(`cannot read ${origin}: ${systemReason(error)}`);
  }
}

/** Visits each line that is not blank or a `#` comment, trimmed. A UserError gains the file and line. */
export function eachLine(file: UserFile, visit: (line: ByteText) => void): void {
  const { origin } = file;
  const text = readUserFile(file);
  for (const [line, index] of meaningfulLines(text)) {
    try {
      visit(line);
    } catch (error) {
      throw located(`${origin}, line ${text.slice(0, index).split(/\r{0,2}\n|\r/).length}`, error);
    }
  }
}

/** A line as text, less any comment at its end. */
export function withoutComment(line: ByteText): string {
  return (/[\x80-\xff]/.test(line) ? readable(line) : line).replace(/#.*|(?<!\w:)\/\/.*/s, '').trim();
}
