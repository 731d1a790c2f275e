// What `mpirun --check-links` runs, with one rank on each host. Rounds and results go through the launcher,
// so no broken link keeps another from being tested or reported.

import { BTL_PARAMS } from '../../core/params/btl.ts';
import { readParams } from '../../core/params/param.ts';
import { messageOf } from '../../core/user-error.ts';
import { Session } from '../session.ts';
import { CHECK_LINKS_HINT } from '../transport/transport.ts';
import { lookUp, publish } from '../wire-up/cards.ts';
import { probe } from './probe.ts';
import { partnerIn, renderReport, type Finding, type Row } from './report.ts';

// A job would try for longer; here the user is waiting to hear which links are bad.
const env = {
  OMPI_MCA_btl_base_connect_timeout: '4',
  OMPI_MCA_btl_base_connect_retries: '1',
  ...process.env,
} as NodeJS.ProcessEnv;
const session = await Session.start(env);
const { rank, size, host } = session.identity;
const params = readParams(BTL_PARAMS, (name) => env[`OMPI_MCA_${name}`]);
const seconds = params.btl_base_connect_timeout * (params.btl_base_connect_retries + 1) + 12;

const findings: Record<number, Finding> = {};
let testing: { peer: number; conclude(finding: Finding): void } | undefined;

session.onFailure = ({ peer, details }) => {
  const finding = {
    kind: 'broken',
    reason: details.filter((line) => line !== CHECK_LINKS_HINT).join('; '),
  } as const;
  if (!peer || peer.rank === testing?.peer) testing?.conclude(finding);
};

function test(peer: number): Promise<Finding> {
  return new Promise((conclude) => {
    testing = { peer, conclude };
    session.reactor.after(seconds * 1000, () => conclude({ kind: 'silent', seconds }));
    const { transport } = session.messenger.peer(peer).link;
    probe(session, peer).then(
      (microseconds) => conclude({ kind: 'works', transport, microseconds }),
      (error) => conclude({ kind: 'broken', reason: messageOf(error) }),
    );
  });
}

for (let round = 0; round < size; round++) {
  const peer = partnerIn(round, rank, size);
  if (peer !== rank) findings[peer] = await test(peer);
  await session.meetAll(`round ${round + 1} of the link check`);
}

const ours: Row = { host, findings };
const { pmi } = session;
if (pmi && rank !== 0) publish(pmi, `orte-ts-links-${rank}`, ours);
await session.meetAll('the end of the link check');
if (rank === 0) {
  const rows = Array.from({ length: size }, (_, of) =>
    of === 0 ? ours : (lookUp(pmi!, `orte-ts-links-${of}`) as Row),
  );
  const { text, broken } = renderReport(rows);
  console.log(text);
  if (broken > 0) process.exitCode = 1;
}
await session.finalize();
