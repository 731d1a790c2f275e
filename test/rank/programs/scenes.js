// Short programs for tests that watch a job from outside: `scenes.js NAME ARGUMENT...`.

import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { init } from 'orte-ts';

const world = await init();
const { rank } = world;
const compute = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Rank 0 sends, and rank 1 checks. */
async function transfer(bytes = 1) {
  const [sent, got] = [Buffer.alloc(+bytes, 'a test pattern'), Buffer.alloc(+bytes)];
  if (rank === 0) await world.send(1, sent);
  if (rank !== 1) return;
  await world.recv(0, got);
  assert.ok(got.equals(sent));
  console.log(`received ${bytes}`);
}

const SCENES = {
  transfer,

  async identity() {
    console.log([rank, world.size, world.localRank, world.host].join(' '));
  },

  async 'busy-peer'(ms) {
    if (rank === 1) compute(+ms);
    await transfer();
  },

  /** Connects, has rank 0 run a command that breaks the link, and goes on to send `bytes`, if given. */
  async 'break-link'(command, bytes) {
    await world.barrier();
    await transfer();
    await world.barrier();
    if (rank === 0) execSync(command);
    if (bytes) await transfer(bytes);
  },

  async 'die-in-allgatherv'(bytes) {
    const share = new Uint8Array(+bytes);
    await world.allgatherv(share);
    if (rank === 1) setTimeout(() => process.kill(process.pid, 'SIGKILL'), 20);
    for (;;) await world.allgatherv(share);
  },

  async abort() {
    await world.barrier();
    if (rank === 1) world.abort(7, 'the input is bad\nsee line 3');
    await world.barrier();
  },

  async deadlock() {
    if (rank === 0) world.recvSync(1, new Uint8Array(1), 7);
    else if (rank === 1) await world.send(2, new Uint8Array(1e6), 8);
    else await world.barrier();
  },

  async 'pending-at-finalize'() {
    world.recv(1 - rank, new Uint8Array(1), 5).catch((error) => console.log(error.message));
  },

  async 'transferred-array'() {
    const data = new Uint8Array(1e6);
    if (rank === 0) void world.send(1, data);
    if (rank === 0) structuredClone(data, { transfer: [data.buffer] });
    await world.barrier();
    await (rank === 1 ? world.recv(0, data) : world.barrier());
  },

  async 'shared-memory'() {
    await world.barrier();
    // From Node 22 on, libuv shares rings with the kernel.
    const maps = readFileSync('/proc/self/maps', 'utf8').split('\n');
    console.log(
      ...new Set(
        maps
          .filter((line) => / rw-s /.test(line) && !line.includes('[io_uring]'))
          .map((line) => line.replace(/^[^/]*/, '')),
      ),
    );
    await world.barrier();
  },

  /** Rank 1 calls its own TCP port as a stranger would: saying nothing, and claiming to be rank 0. */
  async strangers() {
    if (rank === 1) {
      const port = Number(new RegExp(`:(\\d+) .*pid=${process.pid},`).exec(execSync('ss -Hltnp'))[1]);
      const descriptors = readdirSync('/proc/self/fd').length;
      const silent = Array.from({ length: 200 }, () =>
        connect(port, '127.0.0.1')
          .on('error', () => {})
          .resume(),
      );
      const forger = connect(port, '127.0.0.1')
        .on('error', () => {})
        .resume();
      forger.write(Buffer.concat([Buffer.alloc(52), Buffer.from(Int32Array.of(1, 0, 4, 666).buffer)]));
      await new Promise((resolve) => forger.on('close', resolve));
      while (readdirSync('/proc/self/fd').length > descriptors + 2 * 70) await sleep(10);
      for (const socket of silent) socket.unref();
    }
    await world.barrier();
    await transfer(100);
  },
};

const [name, ...args] = process.argv.slice(2);
await SCENES[name](...args);
await world.finalize();
