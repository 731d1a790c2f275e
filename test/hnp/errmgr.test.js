import { expect } from 'chai';
import { decide } from '../../src/hnp/errmgr.ts';

const crash = { kind: 'signal', proc: 1, signal: 11 };
const exit = { kind: 'exit', proc: 2, code: 3 };
const abort = { kind: 'abort', proc: 0, code: 14 };
const loss = { kind: 'lost', vpid: 1, reason: 'the connection closed' };
const unfinalized = { kind: 'unfinalized', proc: 3 };
const ctrlC = { kind: 'interrupted', signal: 'SIGINT' };

const failed = (failure, more) => ({ type: 'failure', failure, ...more });
const lost = (wasRunning) => ({ type: 'host lost', failure: loss, wasRunning });
const interrupted = { type: 'interruption', failure: ctrlC };
const over = { type: 'attempt over', allClean: true, canReplayStdin: true };
const EXCUSES = { excusesUnfinalized: true };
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
  ['a host lost under running ranks', [lost(true), over], 'abort, finish', loss, RESTARTS],
  ['a host lost after a successful clean-up', [lost(false), over], 'go on, finish', undefined],
  [
    'two failures with one restart',
    [failed(exit), over, failed(crash), over],
    'abort, restart, abort, finish',
    crash,
    RESTARTS,
  ],
  ['a host lost before a restart', [failed(exit), lost(false), over], 'abort, go on, finish', exit, RESTARTS],
  ['Ctrl-C before a restart', [failed(exit), interrupted, over], 'abort, abort, finish', exit, RESTARTS],
  [
    'an unclean host before a restart',
    [failed(exit), { ...over, allClean: false }],
    'abort, finish',
    exit,
    RESTARTS,
  ],
];

describe('the error manager', () => {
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
