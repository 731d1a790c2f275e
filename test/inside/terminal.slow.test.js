// orte-top and --debug-rank at a real terminal.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { compile, LIBRARIES } from '../interop/libraries.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { useTerminal } from '../support/terminal.js';
import { buildHog, LATE, WRAPPER } from './programs.js';

describe('inside a job, at a terminal', function () {
  this.timeout(120_000);
  needs('gdb', 'mpich', 'openmpi');
  const cluster = useCluster(2);
  const { tmux, type, screen, shows } = useTerminal(cluster);
  const write = (name, text) => writeFileSync(`${cluster.home}/${name}`, text, { mode: 0o755 });

  before(() => {
    buildHog(cluster.home);
    write('wrapper', WRAPPER);
    write('late.c', LATE);
    write('script.py', 'value = 6 * 7\nprint("done")\n');
    compile(LIBRARIES.openmpi41, `${cluster.home}/late.c`, `${cluster.home}/late`, '-g', '-O0');
  });

  /** A terminal that was left raw would show no typed line, and run none. */
  async function expectShellBack(status) {
    await shows(/ready> *\n*$/);
    type('echo status $? $(stty -a | grep -ow -- "-\\?icanon")');
    await shows(new RegExp(`^status ${status} icanon`, 'm'));
  }

  it('redraws orte-top when the window narrows, and gives the terminal back', async () => {
    type('mpirun -H node1:2,node2:2 ./hog >/dev/null </dev/null & sleep 1; orte-top --interval 0.3');
    await shows(/RANK +HOST +PID +STATE[^]*10\d MiB .*<- large/);
    tmux('resize-window', '-x', '36', '-y', '20');
    await shows(/RANK +HOST +STATE +CPU +MEMORY *\n/);
    tmux('send-keys', 'q');
    await expectShellBack(0);
    type('kill %1');
    await shows(/interrupted/);
  });

  for (const [how, line] of Object.entries({
    cold: 'mpirun -H node2:1,node1:1 --tag-output --debug-rank 0 ./late 600',
    'on a DVM, behind a wrapper':
      'orte-dvm start -H node2:1,node1:1 && mpirun --dvm --debug-rank 0 ./wrapper ./late 600',
  }))
    it(`edits lines in gdb on another host, and sends it Ctrl-C: ${how}`, async () => {
      type(line);
      await shows(/^\(gdb\)/m);
      type('run');
      await shows(/rank 0 has 42/);
      tmux('send-keys', 'C-c');
      await shows(/received signal SIGINT[^]*\(gdb\)/);
      tmux('send-keys', '-l', 'rint answer + 1');
      tmux('send-keys', 'C-a', 'p', 'Enter');
      await shows(/\$1 = 43/);
      tmux('resize-window', '-x', '100');
      type('shell sleep 0.5; hostname; stty size');
      await shows(/^node2\n\d+ 100$/m);
      type('with confirm off -- quit');
      await shows(/^mpirun: rank 0 on node2/m);
      await expectShellBack(1);
    });

  it('runs a Python rank under pdb', async () => {
    type('mpirun -H node1:1,node2:1 --debug-rank 1 --debugger pdb /usr/bin/python3 script.py');
    await shows(/\(Pdb\)/);
    type('next');
    await shows(/-> print[^]*\(Pdb\)/);
    type('p value');
    await shows(/^42$/m);
    type('quit');
    await expectShellBack(0);
    expect(screen()).to.contain('done');
  });
});
