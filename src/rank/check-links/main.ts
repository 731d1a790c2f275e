// What `mpirun --check-links` runs, with one rank on each host. Rounds and results go through the launcher,
// so no broken link keeps another from being tested or reported.

import { defined } from '../../core/assert.ts';
import { messageOf } from '../../core/user-error.ts';
import { BROKEN_LINKS } from '../../core/world.ts';
import { RankRuntime } from '../runtime.ts';
import { CHECK_LINKS_HINT, type Failure } from '../transport/transport.ts';
import { lookUp, publish } from '../wire-up/modex.ts';
import { Probe } from './probe.ts';
import { partnerIn, renderReport, type Finding, type Row } from './report.ts';

// A job would try for longer; here the user is waiting to hear which links are bad.
const IMPATIENT = { OMPI_MCA_btl_base_connect_timeout: '4', OMPI_MCA_btl_base_connect_retries: '1' };
const runtime = new RankRuntime({ ...IMPATIENT, ...process.env });
const { identity, params, waiter } = runtime;
const { rank, size, host } = identity;
/** Long enough for a transport to give its own reason first. */
const seconds = params.btl_base_connect_timeout * (params.btl_base_connect_retries + 1) + 12;

const findings: Record<number, Finding> = {};
let testing: { peer: number; conclude(finding: Finding): void } | undefined;

function failed({ peer, details }: Failure): void {
  const cause = details.filter((line) => line !== CHECK_LINKS_HINT).join('; ');
  if (!peer || peer.rank === testing?.peer)
    testing?.conclude({ kind: 'broken', reason: `${host}: ${cause}` });
}

// A firewall may let only one of two hosts connect, so each does, on a network of its own.
const upwards = await runtime.connect(failed);
const downwards = await runtime.connect(failed);

async function measure(peer: number): Promise<Finding> {
  const probes = [
    new Probe(upwards, waiter, peer, rank < peer),
    new Probe(downwards, waiter, peer, rank > peer),
  ];
  await Promise.all(probes.map((probe) => probe.tryEverySize()));
  return {
    kind: 'works',
    transport: upwards.peer(peer).link.transport,
    microseconds: await defined(probes[0]).latency(),
  };
}

function test(peer: number): Promise<Finding> {
  return new Promise((conclude) => {
    testing = { peer, conclude };
    runtime.reactor.after(seconds * 1000, () => conclude({ kind: 'silent', seconds }));
    measure(peer).then(conclude, (error) => conclude({ kind: 'broken', reason: messageOf(error) }));
  });
}

for (let round = 0; round < size; round++) {
  const peer = partnerIn(round, rank, size);
  if (peer !== rank) findings[peer] = await test(peer);
  await runtime.meetAll(`round ${round + 1} of the link check`);
}

const ours: Row = { host, findings };
const { pmi } = runtime;
if (pmi && rank !== 0) publish(pmi, `orte-ts-links-${rank}`, ours);
await runtime.meetAll('the end of the link check');
if (rank === 0) {
  const rows = Array.from({ length: size }, (_, of) =>
    of === 0 ? ours : (lookUp(defined(pmi), `orte-ts-links-${of}`) as Row),
  );
  const { text, broken } = renderReport(rows);
  console.log(text);
  if (broken > 0) process.exitCode = BROKEN_LINKS;
}
await runtime.finalize();
