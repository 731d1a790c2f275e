// Gives a job's PMI server the tree, the HNP and the local processes to work with.

import type { ProcId } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { Latch } from '../core/latch.ts';
import type { ClientEvent, HnpReply, PmiRuntime } from '../core/pmi-runtime.ts';
import { worldOf } from '../core/world.ts';
import type { Collectives } from '../grpcomm/collectives.ts';
import type { DirectModex } from '../grpcomm/direct-modex.ts';
import type { AbsenceWatch } from '../odls/absence-watch.ts';
import type { LocalProcs } from '../odls/local-procs.ts';
import type { Lookups, Session, Shepherd } from '../odls/host-services.ts';
import type { PendingReplies } from '../routed/pending-replies.ts';
import type { JobDependencies } from './job-dependencies.ts';
import type { RankChannels } from './rank-channels.ts';
import { SharedTopology } from './shared-topology.ts';

export interface PmiServices {
  readonly collectives: Collectives;
  readonly modex: DirectModex;
  readonly replies: PendingReplies<HnpReply>;
  readonly procs: LocalProcs;
  readonly shepherd: Shepherd;
  readonly lookups: Lookups;
  readonly absenceWatch: AbsenceWatch;
  readonly channels: RankChannels;
  readonly settings: JobSettings;
  readonly released: Latch<true>;
}

function handleEvent(deps: JobDependencies, services: PmiServices, proc: ProcId, event: ClientEvent): void {
  const { trace, family, worlds } = deps;
  const { procs } = services;
  const local = procs.get(proc);
  switch (event.kind) {
    case 'initialized': {
      const { index, firstProc } = worldOf(worlds, proc);
      trace.daemons?.(
        1,
        `orted_recv: received sync+nidmap from local proc [[${family},${index + 1}],${proc - firstProc}]`,
      );
      local.usesPmix ||= event.pmix;
      return procs.advance(local, event.kind);
    }
    case 'listening':
      if (services.settings.survivesLosses) deps.router.report({ type: 'job_listens', job: deps.job });
      return;
    case 'disconnected':
      return services.absenceWatch.disconnected(local);
    case 'finalized':
      return procs.advance(local, event.kind);
    case 'abort':
      return procs.fail(local, event);
    case 'protocol-error':
      return procs.fail(local, { kind: 'protocol', reason: event.reason });
    case 'help':
      return services.channels.printFor(proc, event.text, event.printed);
    case 'note':
      local.note = event.text || undefined;
  }
}

function holdInInit(
  { job, router }: JobDependencies,
  { procs, released }: PmiServices,
  proc: ProcId,
  resume: () => void,
): boolean {
  if (released.value) return false;
  const local = procs.get(proc);
  if (local.world > 0) return false;
  if (!local.isHeld) router.report({ type: 'proc_held', job });
  local.isHeld = true;
  released.when(() => {
    local.isHeld = false;
    resume();
  });
  return true;
}

export function createPmiRuntime(deps: JobDependencies, session: Session, services: PmiServices): PmiRuntime {
  const { job, router, clock, trace, host } = deps;
  const { collectives, modex, replies, shepherd } = services;
  const { vpid } = router;
  const shared = new SharedTopology(services.lookups, shepherd, session);
  return {
    ...session,
    pmiPort: services.settings.pmiPort,
    transportKey: services.settings.transportKey,
    vpid,
    clock,
    trace,
    topology: host.facts.topology,
    hostName: (vpid) => deps.hostName(vpid),
    join: (proc, collective, data, done) => collectives.join(proc, collective, data, done),
    fetch: (owner, request, done) => modex.fetch(owner, request, done),
    ask: (proc, request, done) =>
      router.report({ type: 'request', job, id: replies.expect(done), vpid, proc, request }),
    holds: (proc, resume) => holdInInit(deps, services, proc, resume),
    shareTopology: (proc, user, done) => shared.share(services.procs.nodeRankOf(proc), user, done),
    report: (proc, event) => handleEvent(deps, services, proc, event),
    removeAtEnd: (path) => shepherd.own(path),
  };
}
