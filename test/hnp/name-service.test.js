import { expect } from 'chai';
import { NameService } from '../../src/hnp/name-service.ts';
import { Process, Time } from '../sim/time.js';

describe('a name that can be read once', () => {
  for (const [who, timeoutMs, hasEnded, first] of [
    ['has timed out', 1000, () => false, ['timed-out']],
    ['has exited', undefined, (proc) => proc === 1, []],
  ]) {
    it(`is not handed to a process that ${who}`, () => {
      const time = new Time();
      const names = new NameService(new Process(time), hasEnded);
      const replies = [];
      names.handle(1, { kind: 'lookup', keys: ['port'], wait: true, timeoutMs }, ({ kind }) =>
        replies.push(kind),
      );
      while (time.step());
      names.handle(
        0,
        { kind: 'publish', names: [{ key: 'port', value: Buffer.from('x') }], once: true },
        () => {},
      );
      names.handle(2, { kind: 'lookup', keys: ['port'], wait: true }, (reply) =>
        replies.push(reply.names.length),
      );
      expect(replies).to.eql([...first, 1]);
    });
  }
});
