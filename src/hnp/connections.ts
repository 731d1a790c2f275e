// Connections between Open MPI jobs of one DVM, by MPI_Comm_connect and MPI_Comm_accept. A job's own collectives
// run on the tree. Those that span jobs are few and small, so each member comes straight here.

import { defined } from '../core/assert.ts';
import type { JobId } from '../core/ids.ts';
import { groupBy, obtain } from '../core/keyed.ts';
import { jobFamilyOf, jobIdsOf } from '../core/open-mpi-ids.ts';
import type { Answer, HnpReply, HnpRequest, ProcName } from '../core/pmi-runtime.ts';
import { formatRanges, span, subtract, union, valuesOf } from '../core/ranges.ts';
import type { World } from '../core/world.ts';

type Meet = Extract<HnpRequest, { kind: 'meet' }>;

/** A running attempt. */
export interface Party {
  readonly id: JobId;
  readonly worlds: readonly World[];
  hasEnded(name: ProcName): boolean;
  /** A job that it is connected to has failed. */
  partnerFailed(): void;
}

interface Meeting {
  readonly members: readonly ProcName[];
  readonly answers: Map<string, Answer>;
}

const GONE: HnpReply = { kind: 'refused', reason: 'a process of the other job is not running on this DVM' };

const keyOf = ({ namespace, rank }: ProcName): string => `${namespace} ${rank}`;

export class Connections {
  private readonly parties = new Map<JobId, Party>();
  private readonly meetings = new Map<string, Meeting>();
  /** By their members: the jobs of each connect that has had no disconnect. */
  private readonly links = new Map<string, Set<Party>>();
  /** What each process has committed for other hosts. */
  private readonly addresses = new Map<Party, Map<string, Uint8Array>>();

  addJob(party: Party): void {
    this.parties.set(party.id, party);
  }

  /** If the job has failed, so do those that are connected to it, which would otherwise wait for it for ever. */
  forgetJob(id: JobId, hasFailed: boolean): void {
    const party = this.parties.get(id);
    if (!party) return;
    this.parties.delete(id);
    this.addresses.delete(party);
    for (const [members, linked] of this.links) {
      if (!linked.delete(party)) continue;
      this.links.delete(members);
      if (hasFailed) for (const partner of linked) partner.partnerFailed();
    }
    this.refuseHopeless();
  }

  /** Open MPI 5 could not tell two jobs of one family apart. */
  isFamilyTaken(worldName: string): boolean {
    const family = jobFamilyOf(worldName);
    return [...this.parties.values()].some(
      ({ worlds: [first] }) => first && jobFamilyOf(first.name) === family,
    );
  }

  hasWorldWithId(openMpiId: number): boolean {
    return [...this.parties.values()].some(({ worlds }) =>
      worlds.some(({ name }) => jobIdsOf(name).includes(openMpiId)),
    );
  }

  meet(caller: ProcName, { name, members: named, data }: Meet, answer: Answer): void {
    const byWorld = [...groupBy(named, ({ namespace }) => namespace)].sort(([a], [b]) => (a < b ? -1 : 1));
    const resolved = byWorld.map(([namespace, procs]) => {
      const all = span(0, this.find(namespace)?.world.size ?? 0);
      const ranks = union(...procs.map(({ rank }) => (rank === undefined ? all : span(rank, 1))));
      return { namespace, ranks, exists: all.length > 0 && subtract(ranks, all).length === 0 };
    });
    if (!resolved.every(({ exists }) => exists)) return answer(GONE);
    if (data) this.keepAddresses(caller, data);
    const signature = resolved.map(({ namespace, ranks }) => `${namespace} ${formatRanges(ranks)}`).join();
    const key = `${name} of ${signature}`;
    const meeting = obtain(this.meetings, key, () => ({
      members: resolved.flatMap(({ namespace, ranks }) =>
        valuesOf(ranks).map((rank) => ({ namespace, rank })),
      ),
      answers: new Map(),
    }));
    meeting.answers.set(keyOf(caller), answer);
    if (meeting.answers.size === 1) this.refuseHopeless();
    if (!this.meetings.has(key) || meeting.answers.size < meeting.members.length) return;
    this.meetings.delete(key);
    // Open MPI disconnects with a fence.
    if (name !== 'connect') this.links.delete(signature);
    else
      this.links.set(
        signature,
        new Set(resolved.map(({ namespace }) => defined(this.find(namespace)).party)),
      );
    for (const release of meeting.answers.values()) release({ kind: 'done' });
  }

  addressesOf(owner: ProcName): HnpReply {
    const party = this.find(owner.namespace)?.party;
    const value = party && this.addresses.get(party)?.get(keyOf(owner));
    return { kind: 'found', names: value ? [{ key: '', value, publisher: owner }] : [] };
  }

  /** Refuses each meeting of which a member has ended. Call when processes have ended. */
  refuseHopeless(): void {
    for (const [key, { members, answers }] of this.meetings) {
      const isGone = (member: ProcName): boolean =>
        this.find(member.namespace)?.party.hasEnded(member) ?? true;
      if (!members.some(isGone)) continue;
      this.meetings.delete(key);
      for (const answer of answers.values()) answer(GONE);
    }
  }

  private keepAddresses(owner: ProcName, data: Uint8Array): void {
    const { party } = defined(this.find(owner.namespace));
    const ofParty = obtain(this.addresses, party, () => new Map<string, Uint8Array>());
    ofParty.set(keyOf(owner), data);
  }

  private find(namespace: string): { party: Party; world: World } | undefined {
    for (const party of this.parties.values()) {
      const world = party.worlds.find(({ name }) => name === namespace);
      if (world) return { party, world };
    }
    return undefined;
  }
}
