import { expect } from 'chai';
import { backOffMsOf, decide } from '../../src/hnp/errmgr.ts';

const crash = { kind: 'signal', proc: 1, signal: 11 };
const exit = { kind: 'exit', proc: 2, code: 3 };
const abort = { kind: 'abort', proc: 0, code: 14 };
const loss = { kind: 'lost', vpid: 1, reason: 'the connection closed' };
const unfinalized = { kind: 'unfinalized', proc: 3 };
const ctrlC = { kind: 'interrupted', signal: 'SIGINT' };

const failed = (failure, more) => ({ type: 'failure', failure, ...more });
const lost = (wasRunning) => ({ type: 'host lost', failure: loss, wasRunning });
const interrupted = { type: 'interruption', failure: ctrlC };
const over = { type: 'attempt over', isAccountedFor: true, canReplayStdin: true, ranMs: 100, host: 'a' };
const EXCUSES = { excusesUnfinalized: true };
const listen = { type: 'ranks listen' };
const ended = (hasSurvivors) => ({ type: 'ranks ended', hasSurvivors });
const ULFM = { survivesLosses: true };
const RESTARTS = { maxRestarts: 1 };

/** What happens, the facts, the actions, the final cause, and the policy. */
const CASES = [
  ['success', [over], 'finish', undefined, RESTARTS],
  ['a failure', [failed(exit), over], 'abort, finish', exit],
  [
    'a crash that is heard of after the abort that it caused',
    [failed(abort), failed(crash)],
    'abort, abort',
    crash,
  ],
  ['an abort after a crash', [failed(crash), failed(abort)], 'abort, abort', crash],
  ['a crash after Ctrl-C', [interrupted, failed(crash)], 'abort, abort', ctrlC],
  ['Ctrl-C after an abort', [failed(abort), interrupted], 'abort, abort', abort],
  [
    'a host that fails after our signal',
    [failed(exit), failed({ kind: 'host', vpid: 1 }, { afterSignal: true })],
    'abort, abort',
    exit,
  ],
  ['a tolerated exit', [failed(exit), failed(crash)], 'go on, abort', exit, { abortOnNonZeroStatus: false }],
  ['a crash without auto-cleanup', [failed(crash), over], 'go on, finish', crash, { autoCleanup: false }],
  ['an abort without auto-cleanup', [failed(abort)], 'abort', abort, { autoCleanup: false }],
  ['ranks that all leave unfinalized', [failed(unfinalized), over], 'go on, finish', undefined, EXCUSES],
  [
    'an unfinalized rank that the others outlast',
    [failed(unfinalized), { type: 'excuse expired' }],
    'go on, abort',
    unfinalized,
    EXCUSES,
  ],
  ['a lost host with a restart', [lost(true), over], 'abort, restart', undefined, RESTARTS],
  [
    'a host lost once the ranks have succeeded',
    [ended(true), lost(true), over],
    'go on, abort, finish',
    loss,
    RESTARTS,
  ],
  [
    'deaths that are survived',
    [listen, failed(crash), lost(true), ended(true), over],
    'go on, tell survivors, tell survivors, go on, finish',
    undefined,
    ULFM,
  ],
  [
    'the death of every rank',
    [listen, failed(crash), ended(false)],
    'go on, tell survivors, go on',
    crash,
    ULFM,
  ],
  ['a death that nobody listens for', [failed(crash)], 'abort', crash, ULFM],
  [
    'an abort in answer to a death',
    [listen, failed(crash), failed(abort)],
    'go on, tell survivors, abort',
    crash,
    ULFM,
  ],
  [
    'an abort long after a death',
    [listen, failed(crash), { type: 'loss survived' }, failed(abort)],
    'go on, tell survivors, go on, abort',
    abort,
    ULFM,
  ],
  ['a host lost under running ranks', [lost(true), over], 'abort, finish', loss],
  ['a host lost after a successful clean-up', [lost(false), over], 'go on, finish', undefined],
  [
    'two failures with one restart',
    [failed(exit), over, failed(crash), over],
    'abort, restart, abort, finish',
    crash,
    RESTARTS,
  ],
  [
    'a host lost before a restart',
    [failed(exit), lost(false), over],
    'abort, go on, restart',
    undefined,
    RESTARTS,
  ],
  ['Ctrl-C before a restart', [failed(exit), interrupted, over], 'abort, abort, finish', exit, RESTARTS],
  [
    'an unclean host before a restart',
    [failed(exit), { ...over, isAccountedFor: false }],
    'abort, finish',
    exit,
    RESTARTS,
  ],
];

describe('the error manager', () => {
  it('backs off further for each quick failure after the first, up to a minute', () => {
    const pauses = [0, 1, 2, 3, 4, 9, 5000].map((quickFailures) => backOffMsOf({ quickFailures }, 1000));
    expect(pauses).to.eql([0, 0, 1000, 2000, 4000, 60_000, 60_000]);
  });

  for (const [name, facts, actions, cause, policy] of CASES)
    it(`decides on ${name}`, () => {
      let findings = { restarts: 0 };
      const taken = facts.map((fact) => {
        const decision = decide(
          { abortOnNonZeroStatus: true, autoCleanup: true, maxRestarts: 0, ...policy },
          Object.freeze(findings),
          fact,
        );
        findings = decision.findings;
        return decision.action;
      });
      expect(taken.join(', ')).to.equal(actions);
      expect(findings.cause).to.equal(cause);
    });
});
