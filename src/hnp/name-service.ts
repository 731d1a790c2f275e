// Names that a job's processes publish and look up, as MPI_Publish_name and connect/accept need.

import type { ProcId } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { HnpReply, HnpRequest, PublishedName } from '../core/pmi-runtime.ts';

type NameRequest = Exclude<HnpRequest, { kind: 'spawn' }>;
type Answer = (reply: HnpReply) => void;

interface Lookup {
  readonly asker: ProcId;
  readonly keys: string[];
  readonly answer: Answer;
  cancelTimer?: Cancel;
}

export class NameService {
  private readonly names = new Map<string, (PublishedName & { readonly once: boolean })[]>();
  private readonly lookups = new Set<Lookup>();

  constructor(
    private readonly clock: Clock,
    private readonly hasEnded: (proc: ProcId) => boolean,
  ) {}

  handle(proc: ProcId, request: NameRequest, answer: Answer): void {
    switch (request.kind) {
      case 'publish':
        return answer(this.publish(proc, request));
      case 'unpublish':
        return answer(this.unpublish(proc, request.keys));
      case 'lookup':
        if (!request.wait) return answer(this.take(request.keys));
        return this.await({ asker: proc, keys: request.keys, answer }, request.timeoutMs);
    }
  }

  close(): void {
    for (const lookup of this.lookups) this.forget(lookup);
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

  private publish(
    publisher: ProcId,
    { names, once = false }: Extract<NameRequest, { kind: 'publish' }>,
  ): HnpReply {
    const taken = once ? undefined : names.find(({ key }) => this.names.has(key));
    if (taken) return { kind: 'refused', reason: `the name "${taken.key}" is already published` };
    for (const { key, value } of names)
      this.names.set(key, [...(this.names.get(key) ?? []), { key, value, publisher, once }]);
    this.answerLookups();
    return { kind: 'done' };
  }

  private unpublish(proc: ProcId, keys: string[]): HnpReply {
    const foreign = keys.find((key) => !this.names.get(key)?.some(({ publisher }) => publisher === proc));
    if (foreign !== undefined)
      return { kind: 'refused', reason: `this process has not published "${foreign}"` };
    for (const key of keys.length > 0 ? keys : [...this.names.keys()])
      this.remove(key, ({ publisher }) => publisher === proc);
    return { kind: 'done' };
  }

  private take(keys: string[]): HnpReply {
    const names = keys.flatMap((key) => this.names.get(key)?.[0] ?? []);
    for (const name of names) if (name.once) this.remove(name.key, (other) => other === name);
    return { kind: 'found', names };
  }

  private remove(key: string, matches: (name: PublishedName) => boolean): void {
    const rest = this.names.get(key)?.filter((name) => !matches(name)) ?? [];
    if (rest.length > 0) this.names.set(key, rest);
    else this.names.delete(key);
  }

  private answerLookups(): void {
    for (const lookup of this.lookups) {
      if (!lookup.keys.every((key) => this.names.has(key))) continue;
      this.forget(lookup);
      if (!this.hasEnded(lookup.asker)) lookup.answer(this.take(lookup.keys));
    }
  }
}
