// What every transport must do. All ranks run each check; it takes at least three.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ANY_SOURCE, ANY_TAG } from 'orte-ts';

/** Emulated guests do less of the same. */
const scaled = (count) => Math.ceil(count * Number(process.env.CONTRACT_SCALE ?? 1));
const range = (count) => Array.from({ length: count }, (_, index) => index);
/** Its period is prime, so a piece out of place shows. */
const pattern = (length, seed) => Buffer.alloc(length, Buffer.from(range(251).map((value) => value + seed)));
const same = (actual, expected, what) => assert.ok(Buffer.compare(actual, expected) === 0, `${what} differs`);

/** Both sides of each limit of each transport. */
const SIZES = [0, 1, 48, 49, 4096, 8256, 12280, 12281, 32768, 32769, 65535, 65536, 65537, 1_300_001];

/** Runs the first function on rank 0 and the second on rank 1. */
const between = (first, second) => (world) => [first, second][world.rank]?.(world);

export const CHECKS = {
  'lets all ranks make first contact at the same moment': async (world) => {
    const got = range(world.size).map(() => new Int32Array(1));
    await Promise.all(
      got.flatMap((into, peer) => [world.send(peer, Int32Array.of(world.rank)), world.recv(peer, into)]),
    );
    assert.deepEqual(
      got.flatMap((into) => [...into]),
      range(world.size),
    );
  },

  'carries every size intact, awaited or blocking, and writes nothing past it': between(
    async (world) => {
      for (const size of SIZES) {
        await world.send(1, pattern(size, 1), size);
        world.sendSync(1, pattern(size + 3, 2).subarray(3), size);
      }
    },
    async (world) => {
      for (const size of SIZES) {
        const into = Buffer.alloc(size + 9, 0xee);
        assert.deepEqual(world.recvSync(0, into.subarray(1), size), { source: 0, tag: size, bytes: size });
        same(into, Buffer.concat([Buffer.of(0xee), pattern(size, 1), Buffer.alloc(8, 0xee)]), `size ${size}`);
        assert.deepEqual(await world.recv(0, into, size), { source: 0, tag: size, bytes: size });
        same(into.subarray(0, size), pattern(size + 3, 2).subarray(3), `size ${size}`);
      }
    },
  ),

  'keeps the order of short and long messages with one tag': between(
    (world) => Promise.all(range(24).map((index) => world.send(1, pattern(index % 4 ? 10 : 70_000, index)))),
    async (world) => {
      const buffers = range(24).map(() => Buffer.alloc(70_000));
      for (const [index, { bytes }] of (
        await Promise.all(buffers.map((into) => world.recv(0, into)))
      ).entries())
        same(buffers[index].subarray(0, bytes), pattern(index % 4 ? 10 : 70_000, index), `message ${index}`);
    },
  ),

  'matches wildcards, and keeps collectives from them': async (world) => {
    const into = range(world.size - 1).map(() => new Float64Array(1));
    const pending = world.rank === 0 ? into.map((one) => world.recv(ANY_SOURCE, one, ANY_TAG)) : [];
    await world.barrier();
    if (world.rank !== 0) return world.send(0, Float64Array.of(world.rank / 2), 100 + world.rank);
    const statuses = await Promise.all(pending);
    assert.equal(new Set(statuses.map(({ source }) => source)).size, world.size - 1);
    statuses.forEach(({ source, tag }, index) =>
      assert.deepEqual([tag, into[index][0]], [100 + source, source / 2]),
    );
  },

  'receives the last of many pending sends first': between(
    (world) =>
      Promise.all(range(scaled(20_000)).map((tag) => world.send(1, new Int32Array(2000).fill(tag), tag))),
    (world) => {
      const into = new Int32Array(2000);
      for (const tag of range(scaled(20_000)).reverse()) {
        world.recvSync(0, into, tag);
        assert.equal(into[1999], tag);
      }
    },
  ),

  'fails a message that is too long for its buffer, and goes on': between(
    async (world) => {
      for (const size of [9, 200_000, 8]) await world.send(1, pattern(size, 0));
    },
    async (world) => {
      const into = Buffer.alloc(16);
      await assert.rejects(
        world.recv(0, into.subarray(0, 8)),
        /rank 0, tag 0: a message of 9 bytes is too long/,
      );
      assert.throws(
        () => world.recvSync(0, into.subarray(0, 8)),
        /200000 bytes is too long for a buffer of 8/,
      );
      same(into, Buffer.alloc(16), 'the buffer');
      assert.equal((await world.recv(0, into)).bytes, 8);
    },
  ),

  'slows a sender that runs ahead of an attentive receiver': between(
    async (world) => {
      let sent = 0;
      const sending = (async () => {
        for (; sent < 200; sent++) await world.send(1, pattern(10_000, sent));
      })();
      for (let before = -1; sent !== before; await sleep(200)) before = sent;
      assert.ok(sent * 10_000 <= 2 ** 20, `${sent} messages went unreceived`);
      await Promise.all([sending, world.send(1, new Uint8Array(0), 1)]);
    },
    async (world) => {
      const into = Buffer.alloc(10_000);
      await world.recv(0, into, 1);
      for (const index of range(200)) {
        await world.recv(0, into);
        same(into, pattern(10_000, index), `message ${index}`);
      }
    },
  ),

  'outwaits a receiver that computes while messages pile up': between(
    (world) => range(scaled(5000)).forEach((index) => world.sendSync(1, Int32Array.of(index))),
    (world) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
      const into = new Int32Array(1);
      for (const index of range(scaled(5000)))
        assert.deepEqual([world.recvSync(0, into).bytes, into[0]], [4, index]);
    },
  ),

  'leaves the event loop free while it awaits, and does not spin': between(
    async (world) => {
      const answer = world.recv(1, new Uint8Array(1));
      await sleep(100);
      const before = performance.eventLoopUtilization();
      await sleep(500);
      assert.ok(performance.eventLoopUtilization(before).idle > 50, 'the event loop never slept');
      await world.send(1, new Uint8Array(1));
      await answer;
    },
    (world) => world.sendSync(0, new Uint8Array(world.recvSync(0, new Uint8Array(1)).bytes)),
  ),

  'lets timers run between answers that come at once': between(
    async (world) => {
      const fired = new Uint8Array(1);
      setTimeout(() => (fired[0] = 1), 5);
      const echo = new Uint8Array(1);
      while (echo[0] === 0) {
        world.sendSync(1, fired);
        await world.recv(1, echo);
      }
    },
    (world) => {
      const fired = new Uint8Array(1);
      while (fired[0] === 0) {
        world.recvSync(0, fired);
        world.sendSync(0, fired);
      }
    },
  ),

  'moves awaited operations along inside a blocking call, and after it': between(
    async (world) => {
      const pending = [world.send(1, pattern(300_000, 5), 1), world.recv(1, new Uint8Array(1), 3)];
      world.recvSync(1, new Uint8Array(1), 2);
      await Promise.all(pending);
    },
    async (world) => {
      assert.equal(world.recvSync(0, Buffer.alloc(300_000), 1).bytes, 300_000);
      world.sendSync(0, new Uint8Array(1), 2);
      await sleep(50);
      world.sendSync(0, new Uint8Array(1), 3);
    },
  ),

  'passes long messages round a ring, all at once': async (world) => {
    const { rank, size } = world;
    const [into, from] = [Buffer.alloc(scaled(20_000_000)), (rank + size - 1) % size];
    await Promise.all([world.send((rank + 1) % size, pattern(into.length, rank)), world.recv(from, into)]);
    same(into, pattern(into.length, from), 'the message');
  },

  'broadcasts from every root, all at once': async (world) => {
    const sizeOf = (root) => [8256, 100_000, 0][root % 3];
    const buffers = range(world.size).map((root) => pattern(sizeOf(root), root === world.rank ? root : 99));
    await Promise.all(buffers.map((data, root) => world.bcast(data, root)));
    buffers.forEach((data, root) => same(data, pattern(sizeOf(root), root), `root ${root}`));
  },

  'reduces short and long arrays': async (world) => {
    const { rank, size } = world;
    for (const length of [1, 20_001]) {
      const sums = new Float64Array(length).map((_, index) => index * (rank + 1));
      await world.allreduce(sums, 'sum');
      assert.ok(sums.every((sum, index) => sum === (index * size * (size + 1)) / 2));
    }
    const largest = BigInt64Array.of(BigInt(rank) << 60n, BigInt(-rank));
    await world.allreduce(largest, 'max');
    assert.deepEqual([...largest], [BigInt(size - 1) << 60n, 0n]);
  },

  'keeps apart collectives that are pending together': async (world) => {
    const { rank, size } = world;
    const sums = [3, 5001, 1].map((length) => new Float64Array(length).fill(length + rank));
    const gathered = sums.map((_, index) => world.allgatherv(pattern(rank * index, index)));
    await Promise.all(sums.map((data) => world.allreduce(data)));
    for (const data of sums) assert.ok(data.every((sum) => sum === size * (data.length + (size - 1) / 2)));
    for (const [index, shares] of (await Promise.all(gathered)).entries())
      shares.forEach((share, owner) => same(share, pattern(owner * index, index), `share ${owner}`));
  },

  'gathers shares of different lengths': async (world) => {
    const shareOf = (rank) => new Uint16Array([50_000, 0, 3][rank % 3]).fill(rank + 1);
    assert.deepEqual(await world.allgatherv(shareOf(world.rank)), range(world.size).map(shareOf));
  },
};
