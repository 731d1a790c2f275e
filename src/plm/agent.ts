// Reaches hosts through the program that plm_rsh_agent names, called as Open MPI calls it.

import { basename } from 'node:path';
import { findProgram, openChild, requirePlainNames } from './child.ts';
import { LaunchFailure } from './failure.ts';
import { GREETING, type Transport } from './session.ts';
import type { LauncherSettings } from './settings.ts';
import { diagnoseSsh } from './ssh/system.ts';
import { SshTransport } from './ssh/transport.ts';
import { splitWords } from './words.ts';

/** The parameter may list alternatives, as in "ssh : rsh". The first that exists is used. */
function findAgent({ params, env }: LauncherSettings): [string, ...string[]] {
  for (const choice of params.plm_rsh_agent.split(/\s+:\s*|:\s+|(?<=^[\w/.-]+):/)) {
    const [name = '', ...args] = splitWords(choice, 'plm_rsh_agent');
    const path = findProgram(name, env);
    if (path) return [path, ...args];
  }
  throw new LaunchFailure(
    'final',
    `plm_rsh_agent "${params.plm_rsh_agent}" names no program that can be run`,
  );
}

function diagnoseAgent(reason: string): LaunchFailure {
  if (!/ exited with status 0\b/.test(reason)) return diagnoseSsh(reason, 'not-up');
  const advice =
    'the agent must pass its standard input to the command: kubectl exec and docker exec need -i';
  return new LaunchFailure('final', reason, advice);
}

export function createAgentTransport(settings: LauncherSettings): Transport {
  const [path, ...ownArgs] = findAgent(settings);
  if (basename(path) === 'ssh') return new SshTransport(settings, { path, args: ownArgs });
  const args = [...ownArgs, ...splitWords(settings.params.plm_rsh_args, 'plm_rsh_args')];
  const name = `the agent ${path}`;
  return {
    async open(host, attempt) {
      requirePlainNames(host, name);
      const port = host.port === undefined ? [] : ['-p', String(host.port)];
      const target = host.user === undefined ? host.name : `${host.user}@${host.name}`;
      // A command of one word means the same whether the agent runs it or gives it to a shell.
      const argv = [path, ...args, ...port, target, '/bin/sh'];
      const command = { name, argv, env: settings.env, diagnose: diagnoseAgent };
      const session = await openChild(command, settings.trace, attempt);
      session.stdin.write(`${GREETING}\n`);
      return session;
    },
  };
}
