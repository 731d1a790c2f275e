// Reaches hosts through the program that plm_rsh_agent names, called as Open MPI calls it.

import { basename } from 'node:path';
import { environmentFor, findProgram, openChild, requirePlainNames } from './child.ts';
import { LaunchFailure } from './failure.ts';
import { GREETING, type Transport } from './remote-shell.ts';
import type { LauncherSettings } from './settings.ts';
import { diagnoseSsh } from './ssh/system.ts';
import { SshTransport } from './ssh/transport.ts';
import { splitWords } from './words.ts';

/** The parameter may list alternatives, as in "ssh : rsh". The first that exists is used. */
async function findAgent(settings: LauncherSettings): Promise<[string, ...string[]]> {
  const { params } = settings;
  for (const choice of params.plm_rsh_agent.split(/\s+:\s*|:\s+|(?<=^[\w/.-]+):/)) {
    const [name = '', ...args] = splitWords(choice, 'plm_rsh_agent');
    const path = await findProgram(name, settings, ['/usr/bin']);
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

export async function createAgentTransport(settings: LauncherSettings): Promise<Transport> {
  const [path, ...ownArgs] = await findAgent(settings);
  if (basename(path) === 'ssh') return new SshTransport(settings, { path, args: ownArgs });
  const args = [...ownArgs, ...splitWords(settings.params.plm_rsh_args, 'plm_rsh_args')];
  const name = `the agent ${path}`;
  const env = environmentFor(path, settings.env);
  return {
    async open(host, hostTry) {
      requirePlainNames(host, name);
      const port = host.port === undefined ? [] : ['-p', String(host.port)];
      const target = host.user === undefined ? host.name : `${host.user}@${host.name}`;
      // A command of one word means the same whether the agent runs it or gives it to a shell.
      const argv = [path, ...args, ...port, target, '/bin/sh'];
      const command = { name, argv, env, diagnose: diagnoseAgent, farHost: 'unseen' } as const;
      const remote = await openChild(command, settings.trace, hostTry);
      remote.stdin.write(`${GREETING}\n`);
      return remote;
    },
  };
}
