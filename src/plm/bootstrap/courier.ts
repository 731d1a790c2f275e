// Sends one parcel to the hosts that lack it. Hosts often share a home, so the first goes alone, and the rest
// look in their caches again once it is done.

import { createReadStream } from 'node:fs';
import type { Writable } from 'node:stream';
import type { Attempt } from '../attempt.ts';
import type { Parcel } from './parcel.ts';

export class Courier {
  private described: Promise<Parcel> | undefined;
  private firstDelivery: Promise<void> | undefined;

  /** `label` completes "sending ...". */
  constructor(
    readonly label: string,
    private readonly describe: () => Promise<Parcel>,
  ) {}

  parcel(): Promise<Parcel> {
    return (this.described ??= this.describe());
  }

  /** Resolves when it is this host's turn, with what to call once the host has the parcel. */
  async turn(attempt: Attempt): Promise<() => void> {
    let done = (): void => {};
    if (this.firstDelivery) {
      attempt.standBy(`waiting for ${this.label} to reach another host`);
      await this.firstDelivery;
    } else {
      this.firstDelivery = attempt.hold(
        () => new Promise((resolve) => (done = resolve)),
        () => done(),
      );
    }
    attempt.enter(`sending ${this.label}`);
    return done;
  }

  /** Returns once the file is on its way. */
  async send(name: string, to: Writable, attempt: Attempt, failed: (error: Error) => void): Promise<void> {
    const file = (await this.parcel()).files.find((candidate) => candidate.name === name);
    if (!file) throw new Error(`the host asked for "${name}", which is no part of ${this.label}`);
    if (file.size === 0) return;
    const source = attempt.hold(
      () => createReadStream(file.path, { end: file.size - 1 }),
      (stream) => stream.destroy(),
    );
    source.on('error', failed).pipe(to, { end: false });
    source.on('data', () => attempt.enter(`sending ${this.label}`));
  }
}
