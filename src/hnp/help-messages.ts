// Prints a library's message once, and counts the ranks that repeat it.

import type { Cancel, Clock } from '../core/io.ts';

const SUMMARY_MS = 5000;
/** Past this many topics, new ones are printed without being remembered. */
const MOST_TOPICS = 10_000;

export class HelpMessages {
  private readonly repeats = new Map<string, number>();
  private cancelTimer?: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly aggregate: boolean,
    private readonly print: (text: string) => void,
  ) {}

  add(topic: string, text: string): void {
    const repeats = this.repeats.get(topic);
    if (repeats === undefined) {
      if (this.aggregate && this.repeats.size < MOST_TOPICS) this.repeats.set(topic, 0);
      return this.print(text.endsWith('\n') ? text : `${text}\n`);
    }
    this.repeats.set(topic, repeats + 1);
    this.cancelTimer ??= this.clock.after(SUMMARY_MS, () => this.flush());
  }

  flush(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    for (const [topic, count] of this.repeats) {
      if (count === 0) continue;
      this.repeats.set(topic, 0);
      const times = count === 1 ? '1 more time' : `${count} more times`;
      this.print(
        `mpirun: the message "${topic.split('\n')[0]!.slice(0, 80)}" was sent ${times} (--mca orte_base_help_aggregate 0 shows each)\n`,
      );
    }
  }
}
