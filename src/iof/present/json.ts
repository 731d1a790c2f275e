// Output as JSON lines: an object for each line that a rank writes, or for each piece of an unfinished one.

import { isUtf8 } from 'node:buffer';
import { STREAMS, type OutputSource, type StreamName } from '../../core/output.ts';

/** How many bytes at the end begin a UTF-8 character whose rest is yet to come. */
function unfinishedCharacter(bytes: Buffer): number {
  const tail = bytes.toString('latin1', Math.max(0, bytes.length - 3));
  return /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/.exec(tail)?.[0].length ?? 0;
}

/** Each line as a JSON string, parted by newlines. One call quotes them all, and is then cut at its `\n`s. */
function quoteText(bytes: Buffer): string {
  const quoted = JSON.stringify(bytes.toString());
  return quoted.includes('\\\\')
    ? quoted.replace(/\\[\\n]/g, (escape) => (escape === '\\n' ? '"\n"' : escape))
    : quoted.replace(/\\n/g, '"\n"');
}

/** JSON cannot hold bytes that are not UTF-8, so such a line comes in base64 as well. */
function quoteBytes(bytes: Buffer): string {
  const quote = (line: Buffer): string =>
    `${JSON.stringify(line.toString())}${isUtf8(line) ? '' : `,"base64":"${line.toString('base64')}"`}`;
  return bytes
    .toString('latin1')
    .split('\n')
    .map((line) => quote(Buffer.from(line, 'latin1')))
    .join('\n');
}

export class JsonLines {
  private readonly held = {
    stdout: new Map<OutputSource, Buffer>(),
    stderr: new Map<OutputSource, Buffer>(),
  };

  /** `attempt` is given for a job that may be restarted. */
  constructor(
    private readonly timestamp: boolean,
    private readonly attempt?: number,
  ) {}

  private records({ world, rank, host }: OutputSource, stream: StreamName, bytes: Buffer): Buffer {
    const time = this.timestamp ? new Date().toISOString() : undefined;
    const opening = `${JSON.stringify({ time, attempt: this.attempt, job: world + 1, rank, host, stream }).slice(0, -1)},"text":`;
    const between = `}\n${opening}`;
    const lines = isUtf8(bytes) ? quoteText(bytes) : quoteBytes(bytes);
    const records = opening + lines.replace(/\n/g, between.replaceAll('$', '$$$$'));
    const isFinished = lines === '""' || lines.endsWith('\n""');
    return Buffer.from(
      isFinished ? records.slice(0, -`${opening}""`.length) : `${records},"partial":true}\n`,
    );
  }

  format(source: OutputSource, stream: StreamName, chunk: Uint8Array): Buffer {
    const held = this.held[stream];
    const bytes = Buffer.concat([held.get(source) ?? Buffer.alloc(0), chunk]);
    const end = bytes.length - unfinishedCharacter(bytes);
    if (end < bytes.length) held.set(source, Buffer.from(bytes.subarray(end)));
    else held.delete(source);
    return this.records(source, stream, bytes.subarray(0, end));
  }

  /** The bytes that were held for a character that never came. */
  finish(): Buffer {
    const rest = STREAMS.flatMap((stream) =>
      [...this.held[stream]].map(([source, bytes]) => this.records(source, stream, bytes)),
    );
    for (const held of Object.values(this.held)) held.clear();
    return Buffer.concat(rest);
  }
}
