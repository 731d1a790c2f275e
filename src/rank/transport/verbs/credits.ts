// Makes sure that every send finds a posted receive, however long the receiver stays busy: a device gives
// up on a receiver that is not ready. Credit rides back on frames, or on an empty send when there are none.

const FIRST_WINDOW = 4;
export const LARGEST_WINDOW = 32;
/**
 * Empty sends cost no credit. Each returns at least half a window, which the peer cannot spend again before
 * it has seen that send, so at most two are ever unseen.
 */
export const RESERVED_PER_PEER = FIRST_WINDOW + 2;

export class Credits {
  /** How many frames we may send. */
  available = FIRST_WINDOW;
  private window = FIRST_WINDOW;
  private owed = 0;

  /** `promise` tries to set that many more receive buffers aside for this peer. */
  constructor(private readonly promise: (count: number) => boolean) {}

  /** A frame's buffer has been posted again. */
  consumed(): void {
    this.owed++;
  }

  get overdue(): boolean {
    return this.owed >= this.window / 2;
  }

  /** What to return with a send. A peer that outruns the replies is given a larger window. */
  take(): number {
    let credit = this.owed;
    if (this.overdue && this.window < LARGEST_WINDOW && this.promise(this.window)) {
      credit += this.window;
      this.window *= 2;
    }
    this.owed = 0;
    return credit;
  }
}
