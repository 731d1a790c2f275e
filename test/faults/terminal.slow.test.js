import { expect } from 'chai';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { eventually } from '../support/run.js';
import { useTerminal } from '../support/terminal.js';

describe('at a terminal', () => {
  const cluster = useCluster(2);
  const { tmux, type, screen, shows } = useTerminal(cluster);

  it('types to rank 0, suspends with Ctrl-Z, resumes with fg and ends with Ctrl-C', async () => {
    type(`mpirun -H node1,node2 sh -c 'echo started; while read x; do echo "got $x"; done; sleep 600'`);
    await shows(/^started\nstarted/m);
    type('one');
    await shows(/got one/);
    tmux('send-keys', 'C-z');
    await shows(/Stopped.*\nready>/);
    type('fg');
    await shows(/fg\nmpirun/);
    type('two');
    await shows(/got two/);
    tmux('send-keys', 'C-c');
    await shows(/interrupted by SIGINT\n.*\n+ready>/);
    type('echo status $?');
    await shows(/status 130/);
  });

  it('is not stopped in the background, and leaves the typing to the shell', async () => {
    type(`mpirun -np 1 sh -c 'echo started; read x; echo "got $x"' &`);
    await shows(/started\n/);
    type('jobs');
    await shows(/Running/);
    type('fg');
    await shows(/fg\nmpirun/);
    type('three');
    await shows(/got three\nready>/);
  });

  it("gives ranks the terminal's size and type", async () => {
    type(`TERM=xterm mpirun -H node1 -np 1 sh -c 'exec 4>&1; echo size $(stty size <&4) $TERM'`);
    await shows(/^size 50 160 xterm/m);
  });

  for (const [redirect, status] of [
    ['>log 2>&1', 0],
    ['2>log', 1],
  ]) {
    it(`runs on after the shell has exited, with ${redirect}`, async () => {
      const at = (name) => `${cluster.home}/${name}`;
      for (const name of ['gone', 'status', 'ran']) rmSync(at(name), { force: true });
      writeFileSync(
        at('rank'),
        'echo started >&2; until [ -e gone ]; do sleep 0.05; done; sleep 1; echo late; touch ran',
      );
      // A window of its own, so that the server outlives the shell.
      tmux('new-window', '-d', 'sleep 600');
      type(`{ mpirun -H head,node1 sh rank ${redirect}; echo $? >status; } &`);
      await eventually(
        () => existsSync(at('log')) && /started/.test(readFileSync(at('log'), 'utf8')),
        'the ranks',
      );
      type('exit');
      await eventually(() => tmux('list-windows').trim().split('\n').length === 1, 'the shell to exit');
      writeFileSync(at('gone'), '');
      const written = await eventually(
        () => existsSync(at('status')) && readFileSync(at('status'), 'utf8'),
        'the status',
      );
      expect([Number(written), existsSync(at('ran'))]).to.eql([status, true]);
      expect(readFileSync(at('log'), 'utf8')).to.match(
        status ? /dropped 10 bytes of stdout/ : /late\nlate\n$/,
      );
      rmSync(at('log'));
    });
  }

  it('shows which hosts a slow launch waits for, and erases that line', async () => {
    cluster.testnet('cut', 'node2');
    type('mpirun -H node1,node2 hostname');
    await shows(/^mpirun: waiting for node2 \(/m);
    cluster.testnet('heal', 'node2');
    await shows(/^node\d\nnode\d\nready>/m);
    expect(screen()).not.to.contain('waiting');
  });
});
