import { expect } from 'chai';
import { once } from 'node:events';
import { connect } from 'node:net';
import { openSwitchboard } from '../../src/plm/slurm/call-back.ts';

describe('the port that daemons call back to', () => {
  it('drops silent callers, the oldest at once if there are too many, and still takes a daemon', async () => {
    const called = [];
    const switchboard = await openSwitchboard(1, (node) => called.push(node));
    const [port, secret] = switchboard.invitation.split(' ');
    const call = () => connect(port, '127.0.0.1').on('error', () => {});
    const silent = Array.from({ length: 300 }, call);
    const closings = silent.map((socket) => new Promise((resolve) => socket.on('close', resolve)));
    await closings[0];
    expect(silent.at(-1).destroyed).to.equal(false);
    const daemon = call();
    daemon.write(`${secret} node1 0\n`);
    await once(daemon, 'data');
    await Promise.all(closings);
    expect([called, daemon.destroyed]).to.eql([['node1'], false]);
    daemon.destroy();
    switchboard.close();
  });
});
