// A real terminal with a shell on a cluster's head, driven through tmux.

import { execFileSync } from 'node:child_process';
import { needs } from './needs.js';
import { eventually, ROOT } from './run.js';

/** Call in a `describe`: each test gets a new one. */
export function useTerminal(cluster) {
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
    await cluster.run('head', [`${ROOT}/bin/orte-dvm`, 'stop']);
    await cluster.becomesClean();
  });

  return { tmux, type, screen, shows };
}
