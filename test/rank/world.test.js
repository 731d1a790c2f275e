// Whole worlds in one process: the real protocol and collectives, over links that only copy.

import assert from 'node:assert/strict';
import { expect } from 'chai';
import { ANY_SOURCE, init } from '../../src/rank/index.ts';
import { Messenger } from '../../src/rank/messages/messenger.ts';
import { World } from '../../src/rank/world.ts';

const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Frames arrive later and in small pieces, and `traffic` counts each rank's bytes and partners. */
function worldsOf(size) {
  const traffic = range(size).map(() => ({ bytes: 0, partners: new Set() }));
  const linkFrom = (rank) => (peer) => ({
    ...{ eagerLimit: 100, dataLimit: 30_000 },
    send(kind, word, bytes, start, length) {
      const copy = Uint8Array.from(bytes.subarray(start, start + length));
      traffic[rank].bytes += length;
      traffic[rank].partners.add(peer);
      setImmediate(() => messengers[peer].peer(rank).frame(kind, word, copy, 0, length));
      return true;
    },
  });
  const messengers = range(size).map((rank) => new Messenger(size, { link: linkFrom(rank) }));
  const waiter = {
    async promise(start) {
      const operation = start();
      if (!operation.done) await new Promise((resolve) => operation.whenDone(resolve));
      if (operation.error) throw operation.error;
      return operation.result();
    },
  };
  const worlds = messengers.map(
    (messenger, rank) => new World({ identity: { rank, size }, waiter }, messenger),
  );
  return { traffic, each: (program) => Promise.all(worlds.map(program)) };
}

describe('collectives', () => {
  for (const size of [1, 2, 3, 5, 6, 7, 8, 11, 13, 16])
    it(`are right on ${size} ranks`, async () => {
      const shareOf = (rank) => Buffer.alloc((rank % 3) * 70, rank);
      let entered = 0;
      await worldsOf(size).each(async (world, rank) => {
        for (let turn = 0; turn < rank * 3; turn++) await new Promise(setImmediate);
        entered++;
        await world.barrier();
        expect(entered).to.equal(size);
        for (const root of range(size)) {
          const data = Int16Array.of(rank, -rank);
          await world.bcast(data, root);
          assert.deepEqual(data, Int16Array.of(root, -root));
        }
        assert.deepEqual(await world.allgatherv(shareOf(rank)), range(size).map(shareOf));
        for (const length of [0, 3, 20_001]) {
          const data = new Float64Array(length).map((_, index) => index * 2 ** rank);
          await world.allreduce(data, 'sum');
          assert.deepEqual(
            data,
            data.map((_, index) => index * (2 ** size - 1)),
          );
        }
      });
    });

  it('reduce every type as its own arithmetic would', async () => {
    const numbers = [0, -0, 1, -3, 0.1, 127, 200, 40_000, 2 ** 31 - 1, 2 ** 32 - 1, Infinity, NaN];
    const bigints = [0n, 1n, -3n, 2n ** 40n, 2n ** 63n - 1n, -(2n ** 63n)];
    const plain = { sum: (a, b) => a + b, prod: (a, b) => a * b, min: Math.min, max: Math.max };
    const big = { ...plain, min: (a, b) => (a < b ? a : b), max: (a, b) => (a > b ? a : b) };
    const floats = [Float32Array, Float64Array, globalThis.Float16Array].filter(Boolean);
    const cases = [
      [[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, ...floats], numbers, plain],
      [[Int32Array, Uint32Array], numbers, { ...plain, prod: Math.imul }],
      [[BigInt64Array, BigUint64Array], bigints, big],
    ];
    await worldsOf(2).each(async (world, rank) => {
      for (const [types, values, reductions] of cases) {
        const pairs = values.flatMap((a) => values.map((b) => [a, b]));
        for (const Type of types)
          for (const [name, reduce] of Object.entries(reductions)) {
            const operands = [0, 1].map((side) => Type.from(pairs, (pair) => pair[side]));
            const expected = operands[0].map((a, index) => reduce(a, operands[1][index]));
            await world.allreduce(operands[rank], name);
            assert.deepEqual([...operands[rank]], [...expected], `${name} of ${Type.name}`);
          }
      }
    });
  });

  it('give every rank the same rounding', async () => {
    const sums = await worldsOf(7).each(async (world, rank) => {
      const data = Float32Array.of((10 ** rank / 3) * (rank % 2 ? -1 : 1));
      await world.allreduce(data, 'sum');
      return data[0];
    });
    expect(new Set(sums).size).to.equal(1);
  });

  it('take a logarithmic number of partners, and move a long array about twice', async () => {
    const { each, traffic } = worldsOf(32);
    await each((world) => world.allreduce(new Float64Array(2 ** 17), 'sum'));
    for (const { bytes } of traffic) expect(bytes).to.be.below(2.1 * 2 ** 20);
    await each((world) =>
      Promise.all([world.barrier(), world.bcast(Buffer.of(1)), world.allgatherv(Buffer.of(1))]),
    );
    for (const { partners } of traffic) expect(partners.size).to.be.at.most(2 * 5);
  });

  it('go on after a call that one rank got wrong', () =>
    worldsOf(3).each(async (world, rank) => {
      if (rank === 1) await assert.rejects(world.bcast(Buffer.of(1), 3), /root must be/);
      const total = Int32Array.of(rank);
      await world.allreduce(total);
      assert.equal(total[0], 3);
    }));

  it('refuse arrays of different lengths', async () => {
    const broadcast = worldsOf(2).each((world, rank) => world.bcast(new Uint8Array(4 + rank), 0));
    await assert.rejects(broadcast, /bcast \(recv from rank 0\): the ranks' arrays differ in length/);
  });
});

describe('a world of one', () => {
  let world;
  before(async () => (world = await init()));

  it('sends to itself at any size, awaited or blocking', async () => {
    expect([world.rank, world.size, world.localRank, await init()]).to.eql([0, 1, 0, world]);
    for (const length of [0, 5, 3_000_000]) {
      const [data, into] = [Buffer.alloc(length, 'self'), Buffer.alloc(length)];
      await Promise.all([world.send(0, data, 3), world.recv(0, into, 3)]);
      expect(into.equals(data)).to.equal(true);
      world.sendSync(0, data, 4);
      expect(world.recvSync(ANY_SOURCE, into, 4)).to.eql({ source: 0, tag: 4, bytes: length });
    }
  });

  it('lets timers run in a loop that never has to wait, and keeps the order of results', async () => {
    let fired = false;
    setTimeout(() => (fired = true), 1);
    while (!fired) await Promise.all([world.send(0, Buffer.of(1)), world.recv(0, Buffer.alloc(1))]);
    const order = [];
    for (const tag of range(3000)) world.sendSync(0, Buffer.of(1), tag);
    await Promise.all(
      range(3000).map((tag) => world.recv(0, Buffer.alloc(1), tag).then(() => order.push(tag))),
    );
    expect(order).to.eql(range(3000));
  });

  it('says what is wrong with a call', async () => {
    const byte = Buffer.alloc(1);
    await assert.rejects(world.send(1, byte), /dest must be a whole number from 0 to 0, not 1/);
    await assert.rejects(world.send('0', byte), /not "0"/);
    await assert.rejects(world.send(0, byte, -1), /tag must be a whole number from 0 to 2147483647/);
    await assert.rejects(world.send(0, 'text'), /data must be a typed array or a Buffer/);
    await assert.rejects(
      world.allreduce(new DataView(new ArrayBuffer(8)), 'sum'),
      /data must be a typed array/,
    );
    await assert.rejects(world.bcast(byte, 0.5), /root must be a whole number/);
    await assert.rejects(
      world.allreduce(byte, 'toString'),
      /takes 'sum', 'prod', 'min' or 'max', not "toString"/,
    );
    assert.throws(() => world.recvSync(0, byte), /would wait for ever/);
    await world.finalize();
    await assert.rejects(world.barrier(), /already called finalize/);
  });
});
