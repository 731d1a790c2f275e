// Frames through a ring in shared memory, through a stream of bytes, and under verbs' credit.

import { expect } from 'chai';
import fc from 'fast-check';
import { RingReader, ringSize, RingWriter } from '../../src/rank/transport/sm/ring.ts';
import { FrameReader } from '../../src/rank/transport/tcp/frame-reader.ts';
import { Frame } from '../../src/rank/transport/transport.ts';
import { Credits, RESERVED_PER_PEER } from '../../src/rank/transport/verbs/credits.ts';

const check = (...args) => fc.assert(fc.property(...args), { seed: 2, numRuns: 60 });
const many = (item, maxLength) => fc.array(item, { minLength: 1, maxLength, size: 'max' });
const payloadOf = (index, length) => Buffer.alloc(length, `frame ${index} `);

describe('a ring', () => {
  for (const start of [0, 2 ** 30 - 64])
    it(`delivers in order however its ends take turns, with counters from ${start}`, () =>
      check(many(fc.tuple(fc.oneof(fc.nat(60), fc.nat(1024)), fc.nat(9)), 400), (steps) => {
        const memory = new ArrayBuffer(ringSize(4096));
        const [writer, reader] = [new RingWriter(memory, () => {}), new RingReader(memory, () => {})];
        Object.assign(writer, { slots: start, data: start, slotsRead: start, dataRead: start });
        Object.assign(reader, { slots: start, data: start });
        new Int32Array(memory).fill(start, 0, 2);
        // A ring that had really come this far would hold serial numbers of the last lap.
        if (start > 0) new Int32Array(memory).fill(start, 64, 64 + 128 * 16);
        let delivered = 0;
        const endpoint = {
          frame(kind, word, bytes, at, length) {
            expect([kind, word]).to.eql([Frame.Eager, delivered]);
            expect(payloadOf(word, steps[delivered++][0]).equals(bytes.subarray(at, at + length))).to.equal(
              true,
            );
          },
        };
        for (const [index, [length, chance]] of steps.entries()) {
          while (!writer.write(Frame.Eager, index, payloadOf(index, length), 0, length))
            expect(reader.read(endpoint)).to.equal(true);
          if (chance === 0) reader.read(endpoint);
        }
        while (reader.read(endpoint));
        expect(delivered).to.equal(steps.length);
      }));

  it('wakes only a reader that asked, and only once', () => {
    const memory = new ArrayBuffer(ringSize(4096));
    let bells = 0;
    const writer = new RingWriter(memory, () => bells++);
    const write = () => writer.write(Frame.Eager, 0, Buffer.of(1), 0, 1) && bells;
    expect(write()).to.equal(0);
    new RingReader(memory, () => {}).askForWakeUp();
    expect([write(), write()]).to.eql([1, 1]);
  });
});

describe('a TCP stream', () => {
  it('gives the same frames wherever it is cut', () =>
    check(
      many(fc.tuple(fc.boolean(), fc.oneof(fc.nat(30), fc.nat(65536))), 8),
      many(fc.oneof(fc.integer({ min: 1, max: 20 }), fc.constant(50_000)), 9),
      (frames, cuts) => {
        const payloads = frames.map(([, length], index) => payloadOf(index, length));
        const header = ([isData, length], index) =>
          Buffer.from(Int32Array.of(isData ? Frame.Data : Frame.Eager, index, length).buffer);
        const stream = Buffer.concat(
          frames.flatMap((frame, index) => [header(frame, index), payloads[index]]),
        );
        const places = frames.map(([, length]) => ({ into: Buffer.alloc(length), filled: 0 }));
        const endpoint = {
          placeFor: (id) => places[id],
          frame(kind, id, bytes, at, length) {
            if (kind === Frame.Eager) expect(length).to.equal(frames[id][1]);
            places[id].filled += bytes.copy(places[id].into, places[id].filled, at, at + length);
          },
        };
        let [offset, turn] = [0, 0];
        const reader = new FrameReader(endpoint, (into, at, room) => {
          const cut = ++turn % 50 === 0 ? 30_000 : cuts[turn % cuts.length];
          return stream.copy(into, at, offset, offset + Math.min(room, cut));
        });
        while (offset < stream.length) offset += reader.read();
        expect(places.every(({ into }, index) => into.equals(payloads[index]))).to.equal(true);
      },
    ));
});

describe('verbs credit', () => {
  it('never lets more sends be under way than receives were promised, and never runs dry', () =>
    check(
      many(fc.tuple(fc.nat(1), fc.boolean(), fc.integer({ min: 1, max: 40 })), 200),
      fc.nat(40),
      (steps, spare) => {
        const ends = [0, 1].map(() => {
          const end = { promised: RESERVED_PER_PEER, inbox: [] };
          end.credits = new Credits(
            (count) => end.promised + count <= RESERVED_PER_PEER + spare && (end.promised += count) > 0,
          );
          return end;
        });
        function post(from, isFrame) {
          const to = ends[1 - from];
          if (isFrame) ends[from].credits.available--;
          expect(to.inbox.push({ isFrame, returned: ends[from].credits.take() })).to.be.at.most(to.promised);
        }
        function poll(side) {
          const { inbox, credits } = ends[side];
          const { isFrame, returned } = inbox.shift();
          if (isFrame) credits.consumed();
          credits.available += returned;
          if (credits.overdue) post(side, false);
        }
        for (const [side, sends, count] of steps)
          for (let turn = 0; turn < count; turn++)
            if (sends && ends[side].credits.available > 0) post(side, true);
            else if (!sends && ends[side].inbox.length > 0) poll(side);
        for (let side; (side = ends.findIndex(({ inbox }) => inbox.length > 0)) >= 0;) poll(side);
        for (const { credits } of ends) expect(credits.available).to.be.above(0);
      },
    ));
});
