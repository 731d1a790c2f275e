// Names that processes publish and look up, as MPI_Publish_name and connect/accept need. All jobs of a DVM share
// them. Two jobs may publish one name, as the jobs of a sweep do, and each then finds its own.

import type { JobId } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { Answer, HnpReply, HnpRequest, ProcName, PublishedName } from '../core/pmi-runtime.ts';

type NameRequest = Extract<HnpRequest, { kind: 'publish' | 'lookup' | 'unpublish' }>;

export interface NameClient {
  readonly job: JobId;
  readonly name: ProcName;
  hasEnded(): boolean;
}

interface Entry extends PublishedName {
  readonly job: JobId;
  readonly once: boolean;
}

interface Lookup {
  readonly asker: NameClient;
  readonly keys: string[];
  readonly answer: Answer;
  cancelTimer?: Cancel;
}

const isBy = ({ publisher }: Entry, { name }: NameClient): boolean =>
  publisher.namespace === name.namespace && publisher.rank === name.rank;

export class NameService {
  private readonly names = new Map<string, Entry[]>();
  private readonly lookups = new Set<Lookup>();

  constructor(private readonly clock: Clock) {}

  handle(client: NameClient, request: NameRequest, answer: Answer): void {
    switch (request.kind) {
      case 'publish':
        return answer(this.publish(client, request));
      case 'unpublish':
        return answer(this.unpublish(client, request.keys));
      case 'lookup':
        if (!request.wait) return answer(this.take(client, request.keys));
        return this.await({ asker: client, keys: request.keys, answer }, request.timeoutMs);
    }
  }

  forgetJob(job: JobId): void {
    for (const lookup of this.lookups) if (lookup.asker.job === job) this.forget(lookup);
    for (const key of this.names.keys()) this.remove(key, (entry) => entry.job === job);
  }

  private await(lookup: Lookup, timeoutMs: number | undefined): void {
    const timeOut = (): void => {
      this.forget(lookup);
      lookup.answer({ kind: 'timed-out' });
    };
    if (timeoutMs !== undefined) lookup.cancelTimer = this.clock.after(timeoutMs, timeOut);
    this.lookups.add(lookup);
    this.answerLookups();
  }

  private forget(lookup: Lookup): void {
    lookup.cancelTimer?.();
    this.lookups.delete(lookup);
  }

  private entriesOf(key: string): Entry[] {
    return this.names.get(key) ?? [];
  }

  private publish(
    { job, name: publisher }: NameClient,
    { names, once = false }: Extract<NameRequest, { kind: 'publish' }>,
  ): HnpReply {
    const taken = once
      ? undefined
      : names.find(({ key }) => this.entriesOf(key).some((entry) => entry.job === job));
    if (taken) return { kind: 'refused', reason: `the name "${taken.key}" is already published` };
    for (const { key, value } of names)
      this.names.set(key, [...this.entriesOf(key), { key, value, publisher, job, once }]);
    this.answerLookups();
    return { kind: 'done' };
  }

  private unpublish(client: NameClient, keys: string[]): HnpReply {
    const foreign = keys.find((key) => !this.entriesOf(key).some((entry) => isBy(entry, client)));
    if (foreign !== undefined)
      return { kind: 'refused', reason: `this process has not published "${foreign}"` };
    for (const key of keys.length > 0 ? keys : [...this.names.keys()])
      this.remove(key, (entry) => isBy(entry, client));
    return { kind: 'done' };
  }

  private take(asker: NameClient, keys: string[]): HnpReply {
    const names = keys.flatMap((key) => {
      const entries = this.entriesOf(key);
      return entries.find(({ job }) => job === asker.job) ?? entries[0] ?? [];
    });
    for (const name of names) if (name.once) this.remove(name.key, (other) => other === name);
    return { kind: 'found', names };
  }

  private remove(key: string, matches: (entry: Entry) => boolean): void {
    const rest = this.entriesOf(key).filter((entry) => !matches(entry));
    if (rest.length > 0) this.names.set(key, rest);
    else this.names.delete(key);
  }

  private answerLookups(): void {
    for (const lookup of this.lookups) {
      if (!lookup.keys.every((key) => this.names.has(key))) continue;
      this.forget(lookup);
      if (!lookup.asker.hasEnded()) lookup.answer(this.take(lookup.asker, lookup.keys));
    }
  }
}
