/** A value that comes later. Unlike a promise it calls back at once, which the simulator's clock needs. */
export class Latch<Value> {
  value?: Value;
  private readonly waiting: ((value: Value) => void)[] = [];

  when(action: (value: Value) => void): void {
    if (this.value === undefined) this.waiting.push(action);
    else action(this.value);
  }

  set(value: Value): void {
    this.value = value;
    for (const action of this.waiting.splice(0)) action(value);
  }
}
