// A rank against a scripted launcher, for orders of events that a real one shows only now and then.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import { formatLine, parseLine } from '../../src/pmi/pmi1/codec.ts';
import { example } from './support/jobs.js';

describe('wire-up', () => {
  it("does not ask for a peer's card before its own host has left the barrier", async () => {
    const values = new Map();
    const waiting = [];
    const released = new Set();
    const release = (rank) => released.add(rank) && children[rank].stdio[3].write('cmd=barrier_out\n');

    function answer(rank, request) {
      const [cmd, key] = [request.get('cmd'), request.get('key')];
      if (cmd === 'put') values.set(key, request.get('value'));
      if (cmd === 'get')
        return formatLine('get_result', released.has(rank) ? { value: values.get(key) } : { rc: -1 });
      if (cmd !== 'barrier_in') return formatLine(`${cmd}_result`, { rc: 0 });
      if (waiting.push(rank) % 2 === 0) {
        release(0);
        setTimeout(release, 500, 1);
      }
      return '';
    }

    const [node, ...program] = example('connectivity');
    const children = [0, 1].map((rank) => {
      const env = { PMI_FD: 3, PMI_RANK: rank, PMI_SIZE: 2, MPI_LOCALNRANKS: 2 };
      const child = spawn(node, program, {
        env,
        stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
        timeout: 30_000,
      });
      const socket = child.stdio[3].on('error', () => {});
      createInterface({ input: socket })
        .on('error', () => {})
        .on('line', (line) => socket.write(answer(rank, parseLine(line))));
      return child;
    });
    expect(await Promise.all(children.map(async (child) => (await once(child, 'exit'))[0]))).to.eql([0, 0]);
  });
});
