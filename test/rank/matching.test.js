import { expect } from 'chai';
import fc from 'fast-check';
import { PostedReceives, UnexpectedMessages } from '../../src/rank/messages/matching.ts';

const COLLECTIVE = -5;
const message = fc.record({
  isMessage: fc.constant(true),
  source: fc.nat(2),
  tag: fc.constantFrom(0, 1, COLLECTIVE),
});
const receive = fc.oneof(
  fc.record({ source: fc.integer({ min: -1, max: 2 }), tag: fc.integer({ min: -1, max: 1 }) }),
  fc.record({ source: fc.nat(2), tag: fc.constant(COLLECTIVE) }),
);
const fits = (wanted, { source, tag }) =>
  [-1, source].includes(wanted.source) && (wanted.tag === tag || (wanted.tag === -1 && tag >= 0));

describe('matching', () => {
  it('pairs messages and receives as a search of two lists in order would', () => {
    const property = fc.property(
      fc.array(fc.oneof(message, receive), { maxLength: 80, size: 'max' }),
      (events) => {
        const [posted, unexpected, waiting] = [new PostedReceives(), new UnexpectedMessages(), []];
        for (const event of events.map((fields) => ({ ...fields }))) {
          const { isMessage, source, tag } = event;
          const at = waiting.findIndex(
            (other) => other.isMessage !== isMessage && (isMessage ? fits(other, event) : fits(event, other)),
          );
          expect((isMessage ? posted : unexpected).take(source, tag)).to.equal(waiting[at]);
          if (at >= 0) waiting.splice(at, 1);
          else {
            waiting.push(event);
            if (isMessage) unexpected.add(source, tag, event);
            else posted.add(event);
          }
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
