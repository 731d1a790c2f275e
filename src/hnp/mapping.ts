// Has rmaps place a request on the daemons that are up, and shows the result where the user asked.

import { foldHosts } from '../core/hostlist.ts';
import { vpidRangesOf } from '../core/layout.ts';
import type { StreamName } from '../core/output.ts';
import { clip } from '../core/phrases.ts';
import { contains } from '../core/ranges.ts';
import type { Trace } from '../core/trace.ts';
import { UserError } from '../core/user-error.ts';
import { devicesNamed } from '../rmaps/devices/named.ts';
import { describeBindings, describeMap, describeRanksByHost } from '../rmaps/display.ts';
import { fitsNow, place, type Machine, type Placement } from '../rmaps/index.ts';
import type { JobRequest } from './request.ts';

export interface Mapping {
  readonly placement: Placement;
  readonly machines: Machine[];
}

/** Undefined while other jobs hold the slots that it needs. */
export function mapRequest(request: JobRequest, machines: Machine[], trace: Trace): Mapping | undefined {
  if (!fitsNow(request.placement, machines)) return undefined;
  trace.rmaps?.(1, request.reading);
  const placement = place(request.placement, machines);
  const { size, layout, universeSize } = placement;
  if (typeof request.stdin === 'number' && request.stdin >= size) {
    throw new UserError(
      `${request.isInteractive ? '--debug-rank' : '--stdin'} names rank ${request.stdin}, but the job's ranks are 0 to ${size - 1}`,
    );
  }
  trace.rmaps?.(1, `mapped ${size} ranks in ${layout.length} blocks; the universe has ${universeSize} slots`);
  if (trace.rmaps)
    for (const line of describeMap(placement, machines, 'text').trimEnd().split('\n')) trace.rmaps(5, line);
  return { placement, machines };
}

/** As under Open MPI, such a job still runs. */
function describeAbsentDevice(request: JobRequest, { placement, machines }: Mapping): [StreamName, string][] {
  const { nearDevice } = request.placement.policy;
  if (nearDevice === undefined) return [];
  const used = vpidRangesOf(placement.layout);
  const without = machines.filter(
    (machine) => contains(used, machine.vpid) && devicesNamed(machine, nearDevice).length === 0,
  );
  const hosts = clip(foldHosts(without.map(({ name }) => name)));
  const what = nearDevice === 'ib' ? 'RDMA adapter' : `device ${nearDevice}`;
  return without.length > 0
    ? [['stderr', `mpirun: there is no ${what} on ${hosts}; mapping by slot there\n`]]
    : [];
}

export function showMap(request: JobRequest, { placement, machines }: Mapping): [StreamName, string][] {
  const { dryRun, displayMap, reportBindings, printRankMap } = request;
  const shown = describeAbsentDevice(request, { placement, machines });
  if (dryRun || displayMap) shown.push(['stdout', describeMap(placement, machines, dryRun ?? 'text')]);
  if (printRankMap) shown.push(['stdout', describeRanksByHost(placement, machines)]);
  if (reportBindings) shown.push(['stderr', describeBindings(placement, machines)]);
  return shown;
}
