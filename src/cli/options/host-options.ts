// mpirun's options for hosts and MCA parameters, for the other commands that launch daemons.

import type { Command } from 'commander';
import { defined } from '../../core/assert.ts';
import { parseEnvironment, toByteText } from '../../core/byte-text.ts';
import { PLM_PARAMS, type PlmParams } from '../../core/params/plm.ts';
import { RUNTIME_PARAMS, type RuntimeParams } from '../../core/params/runtime.ts';
import type { PlacementRequest } from '../../rmaps/request.ts';
import { createContext } from './context.ts';
import type { Caller } from './parse.ts';
import { buildPlacement } from './placement.ts';
import { allOptions, declare, nameOf, respell, spellingsOf, type Given } from './scan.ts';
import type { OptionName } from './table.ts';

const NAMES: readonly OptionName[] = [
  'host',
  'hostfile',
  'default-hostfile',
  'wait-for-hosts',
  'skip-dead-hosts',
  'mca',
  'tune',
  'oversubscribe',
  'use-hwthread-cpus',
];

const givenTo = new WeakMap<Command, Given[]>();

export function addHostOptions<Target extends Command>(command: Target): Target {
  const specs = allOptions().filter((spec) => NAMES.includes(nameOf(spec)));
  const spellings = spellingsOf(specs);
  const options: Given[] = [];
  givenTo.set(command, options);
  for (const spec of specs) {
    const option = declare(command, spec, (given) => {
      // Here commander has been given Node's arguments, which are Unicode.
      const typed: string = given.value;
      options.push({ ...given, value: toByteText(typed) });
    });
    option.flags = `${spec.flags.split(' ').slice(0, 2).join(', ')} ${spec.takes ?? ''}`.trim();
  }
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (args) => {
    const respelled: string[] = [];
    for (let at = 0; at < args.length;) {
      const [, words, next] = respell(args, at, spellings) ?? [undefined, [defined(args[at])], at + 1];
      respelled.push(...words);
      at = next;
    }
    return parseOptions(respelled);
  };
  return command;
}

/** Call once `command` has parsed its arguments. */
export function readHostOptions(
  command: Command,
  { environment: entries, cwd }: Pick<Caller, 'environment' | 'cwd'>,
): { placement: PlacementRequest; params: RuntimeParams & PlmParams; warnings: string[] } {
  const options = defined(givenTo.get(command));
  const context = createContext(options, parseEnvironment(entries), cwd, 'openmpi');
  const { settings } = context;
  return {
    placement: buildPlacement({ ...context, namesWholeHosts: true }, [options], options),
    params: { ...settings.all(RUNTIME_PARAMS), ...settings.all(PLM_PARAMS) },
    warnings: [...settings.warnings],
  };
}
