// A job's phases on each host, in the Trace Event format that Perfetto opens. Times are those at which
// mpirun heard of each change, so the hosts' clocks do not matter.

interface Track {
  readonly pid: number;
  phase: string;
  since: number;
}

const now = (): number => Math.round(process.uptime() * 1e6);

export class Timeline {
  private readonly tracks = new Map<string, Track>();
  private readonly events: object[] = [];

  /** Ends the host's current phase, and begins this one unless it is empty. */
  enter(host: string, phase: string): void {
    const track = this.tracks.get(host) ?? this.addTrack(host);
    const { pid, since } = track;
    const time = now();
    if (track.phase)
      this.events.push({ name: track.phase, ph: 'X', pid, tid: 1, ts: since, dur: time - since });
    track.phase = phase;
    track.since = time;
  }

  toJson(): string {
    for (const host of this.tracks.keys()) this.enter(host, '');
    return `${JSON.stringify({ displayTimeUnit: 'ms', traceEvents: this.events })}\n`;
  }

  private addTrack(host: string): Track {
    const track = { pid: this.tracks.size + 1, phase: '', since: 0 };
    this.tracks.set(host, track);
    this.events.push({ name: 'process_name', ph: 'M', pid: track.pid, args: { name: host } });
    return track;
  }
}
