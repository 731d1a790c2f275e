// Has rmaps place a request on the daemons that are up, and shows the result where the user asked.

import type { StreamName } from '../core/output.ts';
import type { Trace } from '../core/trace.ts';
import { UserError } from '../core/user-error.ts';
import { describeBindings, describeMap, describeRanksByHost } from '../rmaps/display.ts';
import { fitsNow, place, type Machine, type Placement } from '../rmaps/index.ts';
import type { JobRequest } from './request.ts';

export interface Mapping {
  readonly placement: Placement;
  readonly machines: Machine[];
}

/** Undefined while other jobs hold the slots that it needs. */
export function mapRequest(request: JobRequest, machines: Machine[], trace: Trace): Mapping | undefined {
  if (machines.some(({ busy }) => busy > 0) && !fitsNow(request.placement, machines)) return undefined;
  trace.rmaps?.(1, request.reading);
  const placement = place(request.placement, machines);
  const { size, layout, universeSize } = placement;
  if (typeof request.stdin === 'number' && request.stdin >= size) {
    throw new UserError(
      `${request.isInteractive ? '--debug-rank' : '--stdin'} names rank ${request.stdin}, but the job's ranks are 0 to ${size - 1}`,
    );
  }
  trace.rmaps?.(1, `mapped ${size} ranks in ${layout.length} blocks; the universe has ${universeSize} slots`);
  for (const line of trace.rmaps ? describeMap(placement, machines, 'text').split('\n').filter(Boolean) : [])
    trace.rmaps?.(5, line);
  return { placement, machines };
}

export function showMap(
  { dryRun, displayMap, reportBindings, printRankMap }: JobRequest,
  { placement, machines }: Mapping,
): [StreamName, string][] {
  const shown: [StreamName, string][] = [];
  if (dryRun || displayMap) shown.push(['stdout', describeMap(placement, machines, dryRun ?? 'text')]);
  if (printRankMap) shown.push(['stdout', describeRanksByHost(placement, machines)]);
  if (reportBindings) shown.push(['stderr', describeBindings(placement, machines)]);
  return shown;
}
