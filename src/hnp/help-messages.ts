// Prints a library's message once, and counts the ranks that repeat it.

import type { Cancel, Clock } from '../core/io.ts';
import type { OutputSource } from '../core/output.ts';
import { plural } from '../core/plural.ts';

const SUMMARY_MS = 5000;
/** Past this many topics, new ones are printed without being remembered. */
const MOST_TOPICS = 10_000;
/** Open MPI 4 writes each of its messages to stderr at once, between two of these lines. */
const RULE = `${'-'.repeat(74)}\n`;
const FRAMED = new RegExp(`^${RULE}([^]{1,4000}?\\n)${RULE}`, 'gm');

export class HelpMessages {
  private readonly topics = new Map<string, { readonly firstFrom?: string; repeats: number }>();
  private cancelTimer?: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly aggregate: boolean,
    private readonly print: (text: string) => void,
  ) {}

  /** A message that a library has sent us to print. */
  add(topic: string, text: string): void {
    if (!this.isRepeat(topic)) this.print(text.endsWith('\n') ? text : `${text}\n`);
  }

  /** Takes out of a rank's stderr the messages that differ from another rank's only in who wrote them. */
  filter(bytes: Uint8Array, { world, rank }: OutputSource, hostname: string): Uint8Array {
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    if (!this.aggregate || !buffer.includes(RULE)) return bytes;
    const kept = buffer.toString('latin1').replace(FRAMED, (whole, text: string) => {
      const anonymous = text
        .replace(new RegExp(`\\brank ${rank}\\b`), 'rank N')
        .replace(/^(\s*(Local )?PID:\s*)\d+$/gim, '$1N');
      const topic = anonymous.replace(/\S+$/gm, (word) =>
        word === hostname || word === hostname.split('.')[0] ? 'HOST' : word,
      );
      return this.isRepeat(topic, `${world} ${rank}`) ? '' : whole;
    });
    return Buffer.from(kept, 'latin1');
  }

  flush(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    for (const [topic, seen] of this.topics) {
      if (seen.repeats === 0) continue;
      const times = plural(seen.repeats, 'more time');
      const title = topic.trim().split('\n')[0]!.slice(0, 80);
      seen.repeats = 0;
      this.print(
        `mpirun: the message "${title}" was sent ${times} (--mca orte_base_help_aggregate 0 shows each)\n`,
      );
    }
  }

  private isRepeat(topic: string, from?: string): boolean {
    const seen = this.topics.get(topic);
    if (!seen && this.aggregate && this.topics.size < MOST_TOPICS)
      this.topics.set(topic, { firstFrom: from, repeats: 0 });
    if (!seen || (from !== undefined && from === seen.firstFrom)) return false;
    seen.repeats++;
    this.cancelTimer ??= this.clock.after(SUMMARY_MS, () => this.flush());
    return true;
  }
}
