// A deadline that counts only the time in which this process was able to listen.

const TICKS = 20;

/** Time passes in ticks, and a stop or a starved spell of any length is a single tick. */
export class Patience {
  private timer: NodeJS.Timeout | undefined;
  private ticksLeft = TICKS;

  constructor(
    private readonly seconds: number,
    private readonly exhausted: () => void,
  ) {}

  /** Starts the wait, or starts it over. */
  renew(): void {
    this.ticksLeft = TICKS;
    this.timer ??= setInterval(() => this.tick(), Math.min((this.seconds * 1000) / TICKS, 2 ** 31 - 1));
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private tick(): void {
    if (--this.ticksLeft > 0) return;
    this.stop();
    this.exhausted();
  }
}
