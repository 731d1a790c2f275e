// Answers what an attempt's processes ask of the HNP: spawns, names, and connections to other jobs.

import { defined } from '../core/assert.ts';
import type { ProcId } from '../core/ids.ts';
import type { Cancel } from '../core/io.ts';
import { portOwnerIn } from '../core/open-mpi-ids.ts';
import type { HnpReply, HnpRequest, ProcName } from '../core/pmi-runtime.ts';
import { every } from '../core/timers.ts';
import { worldOf } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { Attempt } from './attempt.ts';
import type { NameClient } from './name-service.ts';
import { Spawns } from './spawns.ts';

type Answer = (reply: HnpReply) => void;

/** How often a connect that waits makes sure that the job which opened its port is here. */
const PORT_CHECK_MS = 2000;

export class ProcRequests {
  readonly spawns: Spawns;
  private readonly portChecks = new Set<Cancel>();

  constructor(
    private readonly attempt: Attempt,
    partnerFailed: () => void,
  ) {
    const { id, procs, job } = attempt;
    const hasEnded = ({ namespace, rank }: ProcName): boolean =>
      procs.hasEnded(defined(procs.worlds.find(({ name }) => name === namespace)).firstProc + rank);
    this.spawns = new Spawns(attempt);
    job.hnp.connections.addJob({ id, worlds: procs.worlds, hasEnded, partnerFailed });
  }

  serve({ job, id, vpid, proc, request }: Of<'request'>): void {
    const { router, names, connections } = this.attempt.job.hnp;
    const answer: Answer = (reply) => router.send(vpid, { type: 'reply', job, id, reply });
    const client = this.clientOf(proc);
    switch (request.kind) {
      case 'spawn':
        return this.spawns.spawn(proc, request, answer);
      case 'meet':
        return connections.meet(client.name, request, answer);
      case 'addresses':
        return answer(connections.addressesOf(request.owner));
      case 'lookup':
        return this.lookUp(client, request, answer);
      default:
        return names.handle(client, request, answer);
    }
  }

  close(hasFailed: boolean): void {
    const { id, job } = this.attempt;
    for (const cancel of this.portChecks) cancel();
    job.hnp.names.forgetJob(id);
    job.hnp.connections.forgetJob(id, hasFailed);
  }

  /** Open MPI would wait ten minutes at a port that nobody here can accept on. */
  private lookUp(client: NameClient, request: Extract<HnpRequest, { kind: 'lookup' }>, answer: Answer): void {
    const { job } = this.attempt;
    const { names, connections, isPersistent } = job.hnp;
    const owner = portOwnerIn(request.keys.join());
    if (owner === undefined) return names.handle(client, request, answer);
    const finish: Answer = (reply) => {
      if (this.portChecks.delete(cancel)) answer(reply);
      cancel();
    };
    const cancel = every(job.clock, PORT_CHECK_MS, () => {
      if (connections.hasWorldWithId(owner)) return;
      const why = isPersistent
        ? 'is not running on this DVM'
        : 'has another mpirun; run both on one DVM: start it with slots for both (orte-dvm start), and use mpirun --dvm -np N';
      job.emit({ type: 'notice', text: `MPI_Comm_connect failed: the job that opened the port ${why}` });
      finish({ kind: 'timed-out' });
    });
    this.portChecks.add(cancel);
    names.handle(client, request, finish);
  }

  private clientOf(proc: ProcId): NameClient {
    const { id, procs } = this.attempt;
    const { name, firstProc } = worldOf(procs.worlds, proc);
    return {
      job: id,
      name: { namespace: name, rank: proc - firstProc },
      hasEnded: () => procs.hasEnded(proc),
    };
  }
}
