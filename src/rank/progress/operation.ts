// Anything that a rank can wait for.

/** What a waiter needs of a link. */
export interface Peekable {
  peek?(): boolean;
}

export abstract class Operation<Result = unknown> {
  done = false;
  error: Error | undefined = undefined;
  /** Where the answer will come, if that is known and worth watching. */
  link: Peekable | undefined = undefined;
  private onDone: (() => void) | undefined = undefined;

  /** For orte-ps and errors: "recv from rank 3, tag 7". */
  abstract describe(): string;

  /** What it gives, once it has succeeded. */
  abstract result(): Result;

  /**
   * A method, because V8 puts a function that is assigned straight to a property in its old generation. That is
   * slow, and keeps the call's arrays until a full collection.
   */
  whenDone(callback: () => void): void {
    this.onDone = callback;
  }

  finish(): void {
    if (this.done) return;
    this.done = true;
    this.onDone?.();
  }

  fail(error: Error): void {
    if (!this.done) this.error = error;
    this.finish();
  }
}

/** An operation that is no message, and is finished by whoever made it. */
export class Step extends Operation<void> {
  constructor(private readonly name: string) {
    super();
  }

  describe(): string {
    return this.name;
  }

  result(): void {}
}
