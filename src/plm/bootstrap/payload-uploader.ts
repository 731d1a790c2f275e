// Sends one payload to the hosts that lack it. Hosts often share a home, so the first goes alone, and the rest
// look in their caches again once it is done.

import { createReadStream } from 'node:fs';
import type { Writable } from 'node:stream';
import type { HostTry } from '../host-try.ts';
import type { Payload } from './payload.ts';

export class PayloadUploader {
  private described: Promise<Payload> | undefined;
  private firstDelivery: Promise<void> | undefined;

  /** `label` completes "sending ...". */
  constructor(
    readonly label: string,
    private readonly describe: () => Promise<Payload>,
  ) {}

  payload(): Promise<Payload> {
    return (this.described ??= this.describe());
  }

  /** Resolves when it is this host's turn, with what to call once the host has the payload. */
  async turn(hostTry: HostTry): Promise<() => void> {
    let done = (): void => {};
    if (this.firstDelivery) {
      hostTry.standBy(`waiting for ${this.label} to reach another host`);
      await this.firstDelivery;
    } else {
      this.firstDelivery = hostTry.hold(
        () => new Promise((resolve) => (done = resolve)),
        () => done(),
      );
    }
    hostTry.enter(`sending ${this.label}`);
    return done;
  }

  /** Returns once the file is on its way. */
  async send(name: string, to: Writable, hostTry: HostTry, failed: (error: Error) => void): Promise<void> {
    const file = (await this.payload()).files.find((candidate) => candidate.name === name);
    if (!file) throw new Error(`the host asked for "${name}", which is no part of ${this.label}`);
    if (file.size === 0) return;
    const source = hostTry.hold(
      () => createReadStream(file.path, { end: file.size - 1 }),
      (stream) => stream.destroy(),
    );
    source.on('error', failed).pipe(to, { end: false });
    source.on('data', () => hostTry.enter(`sending ${this.label}`));
  }
}
