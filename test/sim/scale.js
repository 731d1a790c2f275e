// A very large job through launch, allgather, abort and teardown, and what it costs the HNP.

import assert from 'node:assert/strict';
import { span } from '../../src/core/ranges.ts';
import { encodePacket } from '../../src/wire/packet.ts';
import { Simulation } from './simulation.js';

/** CPU time is not modelled. */
export const COSTS = { linkMs: 0.1, bytesPerMs: 1_000_000, loginMs: 200, localMs: 0.05 };

/** An estimate: 8 bytes a field and 16 an object, over all that is reachable other than through closures. */
function bytesReachableFrom(root, outside) {
  const seen = new Set([root]);
  let bytes = 0;
  for (const value of seen) {
    if (typeof value === 'string' || ArrayBuffer.isView(value)) {
      bytes += 16 + (value.byteLength ?? value.length);
      continue;
    }
    const fields =
      value instanceof Map ? [...value].flat() : value instanceof Set ? [...value] : Object.values(value);
    bytes += 16 + 8 * fields.length;
    for (const field of fields)
      if (field && ['object', 'string'].includes(typeof field) && !outside.includes(field)) seen.add(field);
  }
  return bytes;
}

export function runAtScale(hosts, perHost) {
  const size = hosts * perHost;
  const gather = { collective: { name: 'fence', members: span(0, size) }, tag: 0, every: perHost };
  const [ordinary, aborting] = [
    [['hang']],
    [
      ['sleep', 100],
      ['abort', 9],
    ],
  ].map((end) => [['gather', gather], ...end]);
  const figures = { hosts, ranks: size, hnpMessages: 0, hnpBytes: 0 };
  const sim = new Simulation({
    names: Array.from({ length: hosts }, (_, index) => `node${index + 1}`),
    slots: perHost,
    cores: perHost,
    radix: 64,
    costs: {
      linkMs: () => COSTS.linkMs,
      localMs: () => COSTS.localMs,
      loginMs: () => COSTS.loginMs,
      bytesPerMs: COSTS.bytesPerMs,
    },
    jobs: [{ size, scriptOf: (rank) => (rank === size - 1 ? aborting : ordinary) }],
    ignoresSignals: () => false,
    refuses: () => false,
    onMessage(host, message) {
      if (host !== sim.head) return;
      figures.hnpMessages++;
      if (message.type === 'add_local_procs')
        Object.assign(figures, {
          launchedMs: sim.time.now,
          addLocalProcsBytes: encodePacket(0, message).length,
        });
      if (message.type !== 'job_failed') return;
      figures.abortedMs = sim.time.now;
      figures.hnpBytes = bytesReachableFrom(sim.hnp, [sim]);
    },
  });
  while (sim.time.step());
  sim.checks.settled();
  const [client] = sim.clients;
  assert.equal(client.outcome.status, 9);
  assert.equal(client.checksOf(0).started.size, size);
  return { ...figures, endedMs: client.outcome.time, report: client.outcome.report };
}
