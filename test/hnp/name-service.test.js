import { expect } from 'chai';
import { NameService } from '../../src/hnp/name-service.ts';
import { Process, Time } from '../sim/time.js';

const client = (job, rank, hasEnded = false) => ({
  job,
  name: { namespace: `job${job}`, rank },
  hasEnded: () => hasEnded,
});
const publishing = (value, once) => ({ kind: 'publish', names: [{ key: 'port', value }], once });
const LOOKUP = { kind: 'lookup', keys: ['port'], wait: true };

describe('the name service', () => {
  let time, names;
  beforeEach(() => {
    time = new Time();
    names = new NameService(new Process(time));
  });

  /** The replies to a request, which may come later. */
  function ask(asker, request) {
    const replies = [];
    names.handle(asker, request, (reply) => replies.push(reply.names?.[0]?.value ?? reply.kind));
    return replies;
  }

  for (const [who, timeoutMs, hasEnded, expected] of [
    ['has timed out', 1000, false, ['timed-out']],
    ['has exited', undefined, true, []],
  ])
    it(`does not hand a name that can be read once to a process that ${who}`, () => {
      const first = ask(client(1, 1, hasEnded), { ...LOOKUP, timeoutMs });
      while (time.step());
      ask(client(1, 0), publishing('x', true));
      expect([first, ask(client(1, 2), LOOKUP)]).to.eql([expected, ['x']]);
    });

  it("gives a job its own name before another job's, and forgets a job that has ended", () => {
    expect([1, 2, 2].flatMap((job) => ask(client(job, 0), publishing(`of ${job}`)))).to.eql([
      'done',
      'done',
      'refused',
    ]);
    expect([1, 2, 3].flatMap((job) => ask(client(job, 1), LOOKUP))).to.eql(['of 1', 'of 2', 'of 1']);
    names.forgetJob(1);
    expect(ask(client(3, 1), LOOKUP)).to.eql(['of 2']);
  });
});
