// Open MPI 5's --runtime-options: a list of directives, each of which is one of our options.

import { flag, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';

/** Those that take true or false, as the options for each. */
const SWITCHES: Readonly<Record<string, readonly [ifTrue: string, ifFalse?: string]>> = {
  'error-nonzero-status': ['--mca orte_abort_on_non_zero_status=1', '--mca orte_abort_on_non_zero_status=0'],
  'aggregate-help': ['--mca orte_base_help_aggregate=1', '--mca orte_base_help_aggregate=0'],
  'aggregate-help-messages': ['--mca orte_base_help_aggregate=1', '--mca orte_base_help_aggregate=0'],
  'fwd-environment': ['', '-genvnone'],
  'default-exec-agent': [''],
  autorestart: ['--continuous'],
  continuous: ['--continuous'],
  donotlaunch: ['--dry-run'],
  'get-stack-traces': ['--get-stack-traces'],
  notifyerrors: ['--enable-recovery'],
  'output-proctable': ['--output-proctable'],
  recoverable: ['--enable-recovery'],
  'report-child-jobs-separately': ['--report-child-jobs-separately'],
  'report-state-on-timeout': ['--report-state-on-timeout'],
  'show-progress': ['--show-progress'],
  'stop-in-app': ['--stop-in-app'],
  'stop-in-init': ['--stop-in-init'],
  'stop-on-exec': ['--stop-on-exec'],
};
const WITH_VALUE = ['exec-agent', 'max-restarts', 'spawn-timeout', 'timeout'];
const SECONDS_IN = [1, 60, 3600, 86_400];

/** `1:30` is 90. Anything else is left for the option to refuse. */
function inSeconds(time: string): string {
  if (!/^\d+(:\d+){1,3}$/.test(time)) return time;
  const parts = time.split(':').reverse();
  return `${parts.reduce((sum, part, place) => sum + Number(part) * (SECONDS_IN[place] ?? 0), 0)}`;
}

function wordsOf(directive: string): string[] {
  const [key = '', value] = directive.split(/=(.*)/s);
  const name = key.toLowerCase();
  if (WITH_VALUE.includes(name)) return [`--${name}=${inSeconds(value ?? '')}`];
  if (!Object.hasOwn(SWITCHES, name)) {
    const known = [...Object.keys(SWITCHES), ...WITH_VALUE].sort().join(', ');
    throw new UserError(`--runtime-options has no directive "${key}"; it has ${known}`);
  }
  const [ifTrue, ifFalse = ''] = SWITCHES[name] ?? [''];
  const isOn = parseValue(flag(true, ''), `${key} in --runtime-options`, value ?? 'true');
  return (isOn ? ifTrue : ifFalse).split(' ').filter(Boolean);
}

export function runtimeOptions(list: string): string[] {
  return list.split(',').filter(Boolean).flatMap(wordsOf);
}
