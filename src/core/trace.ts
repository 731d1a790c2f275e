export const FRAMEWORKS = ['plm', 'routed', 'grpcomm', 'odls', 'iof', 'rmaps', 'errmgr', 'pmix'] as const;

/** `daemons` is the trace of --debug-daemons, and `timeline` that of --trace-file. */
export type Topic = (typeof FRAMEWORKS)[number] | 'daemons' | 'timeline';
export type TraceLevels = Partial<Record<Topic, number>>;

/**
 * A topic that is off is absent, so `trace.plm?.(5, text)` does not even build its text.
 * Level 1 is for decisions, 5 for each step and 10 for each message. Never trace an environment value.
 */
export type Trace = Partial<Record<Topic, (level: number, text: string) => void>>;

export function createTrace(levels: TraceLevels, emit: (topic: Topic, text: string) => void): Trace {
  const trace: Trace = {};
  for (const [topic, limit] of Object.entries(levels) as [Topic, number][]) {
    if (!(limit > 0)) continue;
    trace[topic] = (level, text) => {
      if (level <= limit) emit(topic, text);
    };
  }
  return trace;
}

const MOST_WAITING_BYTES = 4 * 1024 * 1024;

/** What a trace tells of cannot be paused for a slow reader, so its lines are dropped instead, and counted. */
export class TraceGate {
  private dropped = 0;

  /** `backlog` is how many bytes wait where the line would go. */
  admits(backlog: number, tellOfLoss: (text: string) => void): boolean {
    if (backlog > MOST_WAITING_BYTES) {
      this.dropped++;
      return false;
    }
    this.flush(tellOfLoss);
    return true;
  }

  flush(tellOfLoss: (text: string) => void): void {
    const { dropped } = this;
    this.dropped = 0;
    if (dropped > 0)
      tellOfLoss(`${dropped} lines of the trace were dropped, because they came faster than they were read`);
  }
}
