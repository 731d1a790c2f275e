// Anything that a rank can wait for.

export abstract class Operation {
  done = false;
  error: Error | undefined = undefined;
  /** Set only while a promise stands for the operation. */
  onDone: (() => void) | undefined = undefined;

  /** For orte-ps and errors: "recv from rank 3, tag 7". */
  abstract describe(): string;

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
export class Step extends Operation {
  constructor(private readonly name: string) {
    super();
  }

  describe(): string {
    return this.name;
  }
}
