// Open MPI's messages for the user, which many ranks may print at once. mpirun shows each only once, so they
// travel with a topic: their text, less what only says who printed it.

import type { Rank } from '../core/ids.ts';

/** Open MPI 4 writes each of its messages to stderr at once, between two of these lines. */
const RULE = `${'-'.repeat(74)}\n`;
const FRAMED = new RegExp(`^(${RULE}[^]{1,4000}?\\n${RULE})`, 'm');

export interface Printer {
  readonly rank: Rank;
  readonly hostname: string;
}

export function topicOf(text: string, { rank, hostname }: Printer): string {
  const isOwnHost = (name: string): boolean => name === hostname || name === hostname.split('.')[0];
  return text
    .replace(`invoked on rank ${rank} `, 'invoked on rank N ')
    .replace(/^(\s*(?:Local )?(?:PID|Proc):\s*)\S+$/gim, '$1N')
    .replace(/reported by process \[\d+,\d+\]/, 'reported by process N')
    .replace(/^\[([^\s:]+):\d+\]/gm, (whole, name: string) => (isOwnHost(name) ? '[HOST]' : whole))
    .replace(/(?<=: +)\S+$/gm, (word) => (isOwnHost(word) ? 'HOST' : word));
}

/** Cuts an Open MPI rank's stderr into its library's messages, which have a topic, and the rest. */
export function splitMessages(bytes: Uint8Array, printer: Printer): [Uint8Array, topic?: string][] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!buffer.includes(RULE)) return [[bytes]];
  // Every second piece is what the pattern matched.
  return buffer
    .toString('latin1')
    .split(FRAMED)
    .map((text, index): [Uint8Array, string?] => {
      const piece = Buffer.from(text, 'latin1');
      return index % 2 === 0 ? [piece] : [piece, topicOf(piece.toString(), printer)];
    })
    .filter(([piece]) => piece.length > 0);
}
