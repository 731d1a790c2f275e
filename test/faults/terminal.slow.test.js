import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eventually, ROOT } from '../support/run.js';

describe('at a terminal', () => {
  const cluster = useCluster(2);
  needs('terminal');
  const tmux = (...args) =>
    execFileSync('tmux', ['-S', `${cluster.home}/tmux`, '-f', '/dev/null', ...args], {
      encoding: 'utf8',
      cwd: cluster.home,
    });
  const type = (line) => (tmux('send-keys', '-l', line), tmux('send-keys', 'Enter'));
  const screen = () => tmux('capture-pane', '-p');
  const shows = (pattern) =>
    eventually(
      () => pattern.test(screen()),
      () => `${pattern} in:\n${screen()}`,
    );

  beforeEach(async () => {
    tmux(
      'new-session',
      '-d',
      '-x',
      '160',
      '-y',
      '50',
      ...cluster.on('head', ['bash', '--norc'], { PS1: 'ready> ', PATH: `${ROOT}/bin:${process.env.PATH}` }),
    );
    await shows(/ready>/);
  });
  afterEach(async () => {
    tmux('kill-server');
    await cluster.becomesClean();
  });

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

  it('shows which hosts a slow launch waits for, and erases that line', async () => {
    cluster.testnet('cut', 'node2');
    type('mpirun -H node1,node2 hostname');
    await shows(/^mpirun: waiting for node2 \(/m);
    cluster.testnet('heal', 'node2');
    await shows(/^node\d\nnode\d\nready>/m);
    expect(screen()).not.to.contain('waiting');
  });
});
