// What the user is told about the launch of daemons. Hosts that fared alike are named together.

import { defined } from '../core/assert.ts';
import type { LaunchFailures } from '../core/failure.ts';
import { foldHosts } from '../core/hostlist.ts';
import type { Vpid } from '../core/ids.ts';
import { groupBy } from '../core/keyed.ts';
import { clip, plural, toLines } from '../core/phrases.ts';
import type { DaemonTable, RuntimeCopy } from './daemon-table.ts';
import { describeAwaited } from './status-report.ts';

const REASONS_SHOWN = 5;
/** What differs between hosts that failed alike: addresses, fingerprints, and lines of known_hosts. */
const OF_ONE_HOST = /\d+(\.\d+){3}|[\da-f]*:[\da-f]*:[\da-f:]+|SHA256:\S+|:\d+/g;

function nameHosts(hosts: readonly { readonly vpid: Vpid }[], daemons: DaemonTable): string {
  return foldHosts(hosts.map(({ vpid }) => daemons.get(vpid).name));
}

function describeReasons({ hosts }: LaunchFailures, daemons: DaemonTable): string[] {
  const inOrder = hosts.toSorted((a, b) => a.vpid - b.vpid);
  const groups = [
    ...groupBy(inOrder, ({ vpid, reason }) =>
      reason.replaceAll(daemons.get(vpid).name, '').replace(OF_ONE_HOST, ''),
    ).values(),
  ];
  const lines = groups.slice(0, REASONS_SHOWN).flatMap(([first, ...alike]) => {
    const { vpid, reason, advice } = defined(first);
    const others = alike.length > 0 ? `${nameHosts(alike, daemons)} failed in the same way` : undefined;
    return toLines([`could not start a daemon on ${daemons.get(vpid).name}: ${reason}`, others, advice]);
  });
  const rest = groups.slice(REASONS_SHOWN).flat();
  return rest.length > 0 ? [...lines, `${nameHosts(rest, daemons)} failed for other reasons`] : lines;
}

export function describeFailedLaunch(failure: LaunchFailures, daemons: DaemonTable): string[] {
  const lines = describeReasons(failure, daemons);
  const silent = failure.silent.map((vpid) => daemons.get(vpid));
  if (silent.length > 0) lines.push(`no answer yet from ${describeAwaited(silent)}`);
  const up = daemons.up().filter(({ addresses }) => addresses.length > 0).length;
  if (up > 0 && !daemons.isReady)
    lines.push(`--skip-dead-hosts would go on with the ${plural(up, 'host')} that answered, if the job fits`);
  return lines;
}

export function describeSkipped(failure: LaunchFailures, daemons: DaemonTable): string[] {
  const hosts = failure.hosts.toSorted((a, b) => a.vpid - b.vpid);
  return [`going on without ${nameHosts(hosts, daemons)}`, ...describeReasons(failure, daemons)];
}

export function describeRuntimeCopies(copies: readonly RuntimeCopy[], daemons: DaemonTable): string {
  const vpids = new Set(copies.map(({ vpid }) => vpid));
  const [directory, ...others] = new Set(copies.map((copy) => copy.directory));
  const subject = `${clip(daemons.nameHosts(vpids))} ${vpids.size === 1 ? 'has' : 'have'}`;
  const elsewhere = others.length > 0 ? ` and ${plural(others.length, 'other place')}` : '';
  return `${subject} no Node.js 20 or later; ours was copied to ${directory}${elsewhere}`;
}
