import { expect } from 'chai';
import fc from 'fast-check';
import { Link } from '../../src/routed/link.ts';
import { Router } from '../../src/routed/router.ts';
import { encode } from '../../src/wire/codec.ts';
import { CONTROL, FRAME_BYTES, frameHeader, MESSAGE_LIMITS, OUTPUT, URGENT } from '../../src/wire/frames.ts';
import { encodePacket } from '../../src/wire/packet.ts';
import { Process, Time } from '../sim/time.js';

const SEEDED = { seed: 1, numRuns: 300 };

function fakeStream(accepts = () => true) {
  const stream = {
    written: [],
    open: (events) => (stream.events = events),
    close() {},
    farHost: () => 'up',
  };
  stream.write = (bytes) => (stream.written.push(bytes), accepts());
  return stream;
}

function openLink(stream) {
  const time = new Time();
  const messages = [];
  const link = new Link(stream, new Process(time), {
    message: (bytes) => messages.push(Buffer.from(bytes)),
    closed: (reason) => expect.fail(reason),
  });
  link.open();
  return { link, messages, time };
}

/** What a daemon makes of these bytes from its parent. */
function feedRouter(...chunks) {
  const stream = fakeStream();
  const result = { delivered: [] };
  const events = {
    deliver: (message) => result.delivered.push(message),
    parentClosed: (reason) => (result.reason = reason),
  };
  new Router(new Process(new Time()), events).attachParent(stream);
  for (const chunk of chunks) stream.events.data(chunk);
  return result;
}

const framed = (bytes) => Buffer.concat([frameHeader(CONTROL, true, bytes.length), bytes]);

describe('a link', () => {
  it('delivers each lane in order, however the bytes are split', () => {
    const sizes = fc.constantFrom(1, 100, FRAME_BYTES - 1, FRAME_BYTES, FRAME_BYTES + 1, 3 * FRAME_BYTES);
    const property = fc.property(
      fc.array(fc.tuple(fc.nat(2), sizes), { maxLength: 8 }),
      fc.integer({ min: 500, max: 2 * FRAME_BYTES }),
      (plan, cut) => {
        const [out, into] = [fakeStream(), fakeStream()];
        const [sender, receiver] = [openLink(out), openLink(into)];
        const sent = plan.map(([lane, size], index) => Buffer.alloc(size, lane * 10 + index));
        for (const [index, [lane]] of plan.entries()) sender.link.send(lane, sent[index]);
        sender.time.step();
        const bytes = Buffer.concat(out.written);
        for (let at = 0; at < bytes.length; at += cut) into.events.data(bytes.subarray(at, at + cut));
        expect(receiver.messages.map(String)).to.eql(sent.toSorted((a, b) => a[0] - b[0]).map(String));
      },
    );
    fc.assert(property, SEEDED);
  });

  it('lets an urgent message pass a large one that has begun', () => {
    const [out, into] = [fakeStream(() => false), fakeStream()];
    const [sender, receiver] = [openLink(out), openLink(into)];
    sender.link.send(OUTPUT, Buffer.alloc(10_000_000));
    sender.time.step();
    sender.link.send(URGENT, Buffer.from('kill'));
    out.events.drain();
    for (const bytes of out.written) into.events.data(bytes);
    expect(receiver.messages.map(String)).to.eql(['kill']);
  });

  it('fails with a reason on random bytes and random values, and delivers none of them', () => {
    const noise = fc.uint8Array({ minLength: 1, maxLength: 200 });
    const value = fc.tuple(
      fc.constantFrom(null, 0, 'x'),
      fc.record({ type: fc.constantFrom('welcome', 'release', 'constructor'), job: fc.jsonValue() }),
    );
    const property = fc.property(fc.oneof(noise, value.map(encode), fc.jsonValue().map(encode)), (body) => {
      const { delivered, reason } = feedRouter(framed(body));
      expect(delivered).to.eql([]);
      expect(reason).to.match(/^it sent what we could not handle: \S/);
    });
    fc.assert(property, SEEDED);
  });

  it('survives damage to any byte of a real message', () => {
    const good = framed(
      encodePacket(null, {
        type: 'release',
        job: 1,
        name: 'fence',
        members: [[0, 3]],
        sequence: 0,
        serial: 1,
        parts: [Buffer.from('abc')],
      }),
    );
    expect(feedRouter(good).delivered).to.have.length(1);
    const property = fc.property(fc.nat(good.length - 1), fc.nat(255), (at, byte) => {
      const { delivered, reason } = feedRouter(Buffer.from(good).fill(byte, at, at + 1));
      expect(delivered.length + Number(reason !== undefined)).to.be.at.most(at < 4 ? 2 : 1);
      expect(reason ?? 'it sent').to.match(/^it sent/);
    });
    fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });

  it('refuses a message past its limit, and a length that the bytes do not back', () => {
    const frame = Buffer.concat([frameHeader(URGENT, false, FRAME_BYTES), Buffer.alloc(FRAME_BYTES)]);
    expect(feedRouter(...Array(MESSAGE_LIMITS[URGENT] / FRAME_BYTES + 1).fill(frame)).reason).to.contain(
      'a message of more than',
    );
    const before = process.memoryUsage().rss;
    for (const marker of [0xdd, 0xdf, 0xc6, 0xdb]) {
      expect(feedRouter(framed(Buffer.from([marker, 0x01, 0xff, 0xff, 0xff]))).reason).to.match(/^it sent/);
    }
    expect(process.memoryUsage().rss - before).to.be.below(50e6);
  });

  it('quotes text that is not a frame', () => {
    expect(feedRouter(Buffer.from('Welcome to node1\n')).reason).to.contain('Welcome to node1');
  });
});
