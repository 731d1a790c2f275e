// Shows a library's message once, and then names the ranks that repeated it.

import type { Cancel, Clock } from '../../core/io.ts';
import { groupBy } from '../../core/keyed.ts';
import type { OutputSource } from '../../core/output.ts';
import { clip, nameRanks, plural } from '../../core/phrases.ts';
import { toRanges } from '../../core/ranges.ts';

const SUMMARY_MS = 5000;
/** Past this many topics, new ones are shown without being remembered. */
const MOST_TOPICS = 10_000;
const TITLE_WIDTH = 80;

interface Seen {
  readonly first: OutputSource;
  readonly repeaters: Set<OutputSource>;
  repeats: number;
}

function summarize(topic: string, { repeaters, repeats }: Seen): string {
  const title = topic.split('\n').find((line) => /\w/.test(line)) ?? '';
  const ranks = [...groupBy(repeaters, ({ world }) => world)].map(([world, sources]) =>
    nameRanks(toRanges(sources.map(({ rank }) => rank)), world),
  );
  const sent = `was sent ${plural(repeats, 'more time')}, by ${clip(ranks.join(' and '))}`;
  return `mpirun: the message "${title.trim().slice(0, TITLE_WIDTH)}" ${sent} (--mca orte_base_help_aggregate 0 shows each)\n`;
}

export class Repeats {
  private readonly topics = new Map<string, Seen>();
  private cancelTimer?: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly print: (text: string) => void,
  ) {}

  /** Whether another rank has shown this message already. */
  isRepeat(topic: string, source: OutputSource): boolean {
    const seen = this.topics.get(topic);
    if (!seen && this.topics.size < MOST_TOPICS)
      this.topics.set(topic, { first: source, repeaters: new Set(), repeats: 0 });
    if (!seen || seen.first === source) return false;
    seen.repeaters.add(source);
    seen.repeats++;
    this.cancelTimer ??= this.clock.after(SUMMARY_MS, () => this.flush());
    return true;
  }

  flush(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    for (const [topic, seen] of this.topics) {
      if (seen.repeats > 0) this.print(summarize(topic, seen));
      seen.repeaters.clear();
      seen.repeats = 0;
    }
  }

  /** A new attempt shows its own messages. */
  reset(): void {
    this.flush();
    this.topics.clear();
  }
}
