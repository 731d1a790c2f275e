// What PMI-1 and PMI-2 have in common: a world's keys, its barrier and its service names.

import { bytesOf, type ByteText } from '../core/byte-text.ts';
import type { Ranges } from '../core/ranges.ts';
import type { World } from '../core/world.ts';
import { textOf } from './bytes.ts';
import type { Client } from './connection.ts';
import { procsOf } from './job.ts';
import { expectMpichSegments, expectSegmentNamedIn } from './leftovers.ts';
import { processMapping } from './mapping.ts';
import { value } from './pmix/encode.ts';
import { kvsKey } from './store.ts';

export function initialize(client: Client): void {
  expectMpichSegments(client.job, client.world);
  client.report({ kind: 'initialized' });
}

export function put({ job, proc, world }: Client, key: ByteText, value: ByteText): void {
  job.store.put(proc, kvsKey(world, key), value, procsOf(world));
  expectSegmentNamedIn(job.runtime, value);
}

/** It waits for no other process: a key is there once its writer and the reader have been in a barrier. */
export function get(
  client: Client,
  world: World | undefined,
  key: ByteText,
  done: (value?: ByteText) => void,
): void {
  const { job, proc } = client;
  if (!world) return done();
  if (key === 'PMI_hwloc_xmlfile') return job.runtime.shareTopology(proc, 'mpich', client.later(done));
  if (key === 'PMI_process_mapping') return done(job.once(key, world, () => processMapping(world.layout)));
  done(job.store.get(kvsKey(world, key)));
}

export function barrier(client: Client, name: string, members: Ranges, done: () => void): void {
  client.job.store.exchange(client.proc, { name, members }, true, client.later(done));
}

// A port is kept as a PMIx string, since any client of the job may look it up.

export function publish(client: Client, key: ByteText, port: ByteText, done: (ok: boolean) => void): void {
  const names = [{ key, value: bytesOf(value.string(port)) }];
  client.ask({ kind: 'publish', names }, ({ kind }) => done(kind === 'done'));
}

export function unpublish(client: Client, key: ByteText, done: (ok: boolean) => void): void {
  client.ask({ kind: 'unpublish', keys: [key] }, ({ kind }) => done(kind === 'done'));
}

export function lookup(client: Client, key: ByteText, done: (port?: ByteText) => void): void {
  client.ask({ kind: 'lookup', keys: [key], wait: false }, (reply) => {
    const encoded = reply.kind === 'found' && reply.names[0] ? textOf(reply.names[0].value) : '';
    const port = encoded.slice(value.string('').length - 1, -1);
    done(value.string(port) === encoded ? port : undefined);
  });
}
