// One try at one host: what it is waiting for, for how long, and what to free if it is given up.

import type { Cancel, LaunchEvents } from '../core/io.ts';
import { LaunchFailure, type FailureKind } from './failure.ts';
import { Deadline } from './deadline.ts';

export type HostTryEvents = Pick<LaunchEvents, 'progress' | 'notice' | 'runtimeCopied' | 'passOn'> & {
  timedOut(failure: LaunchFailure): void;
};

export class HostTry {
  /** What the far side has said so far, for the report of a timeout. */
  lastWords: () => string = () => '';
  private settle!: (hasSucceeded: boolean) => void;
  /** Resolves with whether the try has succeeded. */
  readonly outcome = new Promise<boolean>((resolve) => (this.settle = resolve));
  private readonly timeout: Deadline;
  private releases: Cancel[] | undefined = [];
  private stage = 'starting';
  private silenceMeans: FailureKind = 'not-up';

  constructor(
    private readonly seconds: number,
    readonly events: HostTryEvents,
  ) {
    this.timeout = new Deadline(seconds, () => this.timeOut());
  }

  get isOver(): boolean {
    return !this.releases;
  }

  /** Begins a new wait. `stage` completes "no answer while ...". */
  enter(stage: string, silenceMeans = this.silenceMeans): void {
    if (!this.releases) return;
    this.silenceMeans = silenceMeans;
    if (stage !== this.stage) this.events.progress(stage);
    this.stage = stage;
    this.timeout.renew();
  }

  /** A wait that is not this host's doing has no deadline. */
  standBy(stage: string): void {
    this.enter(stage);
    this.timeout.stop();
  }

  notice(text: string): void {
    if (this.releases) this.events.notice(text);
  }

  /** Opens something that must be freed if the attempt is given up; throws if it already was. */
  hold<Resource>(open: () => Resource, release: (resource: Resource) => void): Resource {
    if (!this.releases) throw new LaunchFailure('final', 'the launch was given up');
    const resource = open();
    this.releases.push(() => release(resource));
    return resource;
  }

  /** What it holds now belongs to the link. */
  succeed(): void {
    this.end(true);
  }

  abandon(): void {
    const releases = this.releases ?? [];
    this.end(false);
    for (const release of releases) release();
  }

  private end(hasSucceeded: boolean): void {
    this.timeout.stop();
    this.releases = undefined;
    this.settle(hasSucceeded);
  }

  private timeOut(): void {
    const reason = `no answer for ${this.seconds} s while ${this.stage}${this.lastWords()}`;
    const advice = 'if the host is only slow, raise --mca plm_launch_timeout';
    this.events.timedOut(new LaunchFailure(this.silenceMeans, reason, advice));
  }
}
