// PMIx publish, lookup and unpublish. The HNP keeps the names, each with its value as the client encoded it.

import { bytesOf } from '../../core/byte-text.ts';
import type { HnpReply, PublishedName } from '../../core/pmi-runtime.ts';
import { textOf } from '../bytes.ts';
import { excerpt } from '../limits.ts';
import { Status } from './constants.ts';
import { list, proc, string, value } from './encode.ts';
import { numberIn, type Reader } from './reader.ts';
import { timeoutMsIn, type Request } from './request.ts';

const UNTIL_FIRST_READ = 1;

function readKeys(reader: Reader): string[] {
  reader.field(reader.u32);
  return reader.repeat(reader.field(reader.sized), () => reader.field(reader.string));
}

export function publish({ client, reader, reply }: Request): void {
  reader.field(reader.u32);
  const infos = reader.infos();
  const names = [...infos]
    .filter(([key]) => !key.startsWith('pmix.'))
    .map(([key, { encoded }]) => ({ key, value: bytesOf(encoded) }));
  const request = {
    kind: 'publish' as const,
    names,
    once: numberIn(infos, 'pmix.persist') === UNTIL_FIRST_READ,
  };
  client.ask(request, ({ kind }) => reply(kind === 'done' ? Status.ok : Status.duplicateKey));
}

function found({ key, value, publisher }: PublishedName): string {
  return proc(publisher.namespace, publisher.rank) + string(key) + textOf(value);
}

export function lookup({ client, reader, reply }: Request): void {
  const keys = readKeys(reader);
  const infos = reader.infos();
  // The directive's value is how many of the keys to wait for, and 0 means all.
  const wait = infos.has('pmix.wait') && infos.get('pmix.wait')?.encoded !== value.bool(false);
  const what = wait ? `the name ${excerpt(keys.join(' '))} to be published` : undefined;
  const done = client.later((answer: HnpReply) => {
    if (answer.kind === 'timed-out') return reply(Status.timeout);
    if (answer.kind !== 'found' || answer.names.length === 0) return reply(Status.notFound);
    reply(Status.ok, list(answer.names.map(found)));
  }, what);
  // The HNP keeps the time, so that it never hands a name that can be read once to a lookup that has given up.
  client.job.runtime.ask(client.proc, { kind: 'lookup', keys, wait, timeoutMs: timeoutMsIn(infos) }, done);
}

export function unpublish({ client, reader, reply }: Request): void {
  client.ask({ kind: 'unpublish', keys: readKeys(reader) }, ({ kind }) =>
    reply(kind === 'done' ? Status.ok : Status.notFound),
  );
}
