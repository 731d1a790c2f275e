/** First in, first out. An array's `shift` takes linear time once the array is large. */
export class Queue<Item> {
  private incoming: Item[] = [];
  private outgoing: Item[] = [];

  get length(): number {
    return this.incoming.length + this.outgoing.length;
  }

  push(item: Item): void {
    this.incoming.push(item);
  }

  shift(): Item | undefined {
    if (this.outgoing.length === 0) [this.incoming, this.outgoing] = [this.outgoing, this.incoming.reverse()];
    return this.outgoing.pop();
  }
}
