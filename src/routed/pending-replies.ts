/** Pairs requests with their replies by number. */
export class PendingReplies<Reply> {
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private lastId = 0;

  expect(done: (reply: Reply) => void): number {
    this.lastId++;
    this.waiting.set(this.lastId, done);
    return this.lastId;
  }

  answer(id: number, reply: Reply): void {
    const done = this.waiting.get(id);
    this.waiting.delete(id);
    done?.(reply);
  }
}
