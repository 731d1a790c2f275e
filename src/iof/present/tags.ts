// Starts each line with its rank's tag or the time, once, in however many pieces the line comes.

import { defined } from '../../core/assert.ts';
import { NEWLINE, type OutputSource, type StreamName } from '../../core/output.ts';
import { fillPattern } from './files.ts';
import type { PresentOptions } from './options.ts';

/** As C's ctime writes it: `Sat Jan  2 07:27:41 2027`. */
function ctime(now: Date): string {
  const [weekday, month, day, year] = now.toDateString().split(' ');
  return `${weekday} ${month} ${defined(day).replace(/^0/, ' ')} ${now.toTimeString().slice(0, 8)} ${year}`;
}

function prefixOf(
  { tag, tagPattern, timestamp }: PresentOptions,
  source: OutputSource,
  stream: StreamName,
): string {
  const { world, rank } = source;
  const time = timestamp ? ctime(new Date()) : '';
  if (tagPattern !== undefined) {
    const withTime = tagPattern.replace(/%[%t]/g, (field) =>
      field === '%t' ? process.uptime().toFixed(6) : field,
    );
    return (time && `${time} `) + fillPattern(withTime, source);
  }
  if (tag === 'hydra') return `${time && `${time} `}[${world > 0 ? `${world}:` : ''}${rank}] `;
  return `${time}${tag === 'ompi' ? `[${world + 1},${rank}]` : ''}<${stream}>:`;
}

/** Shapes what goes to one destination. */
export type Format = (
  source: OutputSource,
  stream: StreamName,
  bytes: Uint8Array,
  /** Whether what was last written there, by anyone, ended without a newline. */
  midLine: boolean,
) => Uint8Array;

export function createFormat(options: PresentOptions): Format {
  if (options.tag === 'none' && !options.tagPattern && !options.timestamp)
    return (_source, _stream, bytes) => bytes;
  let unfinished: { source: OutputSource; stream: StreamName } | undefined;
  return (source, stream, bytes, midLine) => {
    const prefix = prefixOf(options, source, stream);
    let opening = prefix;
    // Another writer's unfinished line is ended, so that no tag stands in the middle of a line.
    if (midLine) opening = unfinished?.source === source && unfinished.stream === stream ? '' : `\n${prefix}`;
    const isFinished = bytes.at(-1) === NEWLINE;
    unfinished = isFinished ? undefined : { source, stream };
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length - Number(isFinished)).toString(
      'latin1',
    );
    return Buffer.from(opening + text.replaceAll('\n', `\n${prefix}`) + (isFinished ? '\n' : ''), 'latin1');
  };
}
