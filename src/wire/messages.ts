// Every message between daemons: its lane and its fields. Types and validation both come from this table.

import * as v from 'valibot';
import type { CleanRequest, CleanResult } from '../core/cleaning.ts';
import type {
  HostFailure,
  InternalFailure,
  ProcFailure,
  RelayedSignal,
  StopSignal,
} from '../core/failure.ts';
import type { HostFacts, Predecessor } from '../core/host-facts.ts';
import type { HostAddress } from '../core/host.ts';
import type { JobId, ProcId, Vpid } from '../core/ids.ts';
import type { LaunchError } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { SeenLibrary } from '../core/mpi-library.ts';
import type { StreamName } from '../core/output.ts';
import type { PlmParams } from '../core/params/plm.ts';
import type { Payload } from '../core/payload.ts';
import type { HnpReply, HnpRequest } from '../core/pmi-runtime.ts';
import type { Piece } from '../core/preload.ts';
import type {
  CoreDump,
  Detail,
  PendingCollective,
  ProcStatus,
  ProcUsage,
  Straggler,
} from '../core/proc-status.ts';
import type { Ranges } from '../core/ranges.ts';
import type { Topic, TraceLevels } from '../core/trace.ts';
import type { FoundProgram, World } from '../core/world.ts';
import { bytes, count, flag, list, record, text, type MessageOf } from './fields.ts';
import { CONTROL, OUTPUT, URGENT } from './frames.ts';

/** A topic marks a library's message, which other ranks may repeat. */
export type OutputChunk = readonly [proc: ProcId, stream: StreamName, bytes: Uint8Array, topic?: string];

/** What every daemon of one tree shares. */
export interface TreeSettings {
  /** The first number of a name in ORTE's traces. */
  readonly family: number;
  readonly levels: TraceLevels;
  readonly plm: PlmParams;
  readonly deadAfterMs: number;
  /** It serves many jobs, as a DVM's does. */
  readonly persistent?: boolean;
  /** A job may place its ranks by GPUs and other devices. */
  readonly findsDevices?: boolean;
}

const vpid = count<Vpid>();
const job = count<JobId>();
const proc = count<ProcId>();
const id = count();
const ranges = list<Ranges[number]>();
/** The daemon checks in only once nothing of this one runs. */
const predecessor = v.optional(record<Predecessor>());
const collective = { job, name: text(), members: ranges, sequence: count() };

/** For the daemon that receives them. */
export const DAEMON_MESSAGES = {
  /** By the parent's addresses, a daemon tells whether its TCP connection ends there or at a proxy. */
  welcome: [URGENT, { vpid, settings: record<TreeSettings>(), parentAddresses: list<string>(), predecessor }],
  /** orte-clean sends this in place of a welcome. */
  clean_host: [CONTROL, { request: record<CleanRequest>() }],
  heartbeat: [URGENT, {}],
  launch_daemon: [CONTROL, { vpid, host: record<HostAddress>(), predecessor }],
  /** To a child: put these, which are on its host, in another host's cache. It answers its parent. */
  copy_payloads: [CONTROL, { id, host: record<HostAddress>(), payloads: list<Payload>() }],
  /** The child is not stopped. */
  copy_goes_on: [CONTROL, { id }],
  payloads_copied: [CONTROL, { id, problem: v.optional(text()) }],
  /** Host names by vpid, folded. A new version is sent whenever a daemon has joined. */
  nidmap: [CONTROL, { version: count(), hosts: text() }],
  /** Exit, once the jobs and the children have ended. */
  halt: [CONTROL, {}],
  find_port: [CONTROL, { job }],

  /** The variables of mpirun's own host and login, which go to daemon 0 alone. */
  host_environment: [CONTROL, { job, entries: list<string>() }],
  add_local_procs: [CONTROL, { job, settings: record<JobSettings>(), world: record<World>() }],
  /** For `hosts`, which the others only relay it to. The last has no piece. */
  preload: [CONTROL, { job, hosts: ranges, piece: v.optional(record<Piece>()) }],
  cancel_world: [CONTROL, { job, world: count() }],
  /** Others wait in this collective for a process that has exited. */
  blame: [CONTROL, { job, proc, collective: text() }],
  /** ULFM: these have died. Collectives go on without them, and the others are told. */
  procs_lost: [CONTROL, { job, procs: ranges }],
  relay_signal: [URGENT, { job, signal: text<RelayedSignal>() }],
  /** Start nothing more, and signal what runs. An end_job always follows. */
  stop_job: [URGENT, { job, signal: text<StopSignal>() }],
  end_job: [
    CONTROL,
    { job, daemons: ranges, graceMs: v.number(), lingerMs: v.number(), keepDescendants: flag },
  ],
  /** Cuts the grace period short. */
  kill_job: [URGENT, { job }],
  stdin: [CONTROL, { job, bytes: v.nullable(bytes) }],
  /** The size of the interactive rank's terminal. */
  resize: [CONTROL, { job, rows: count(), columns: count() }],
  /** Lets the ranks go on that --stop-in-init holds. */
  release_procs: [CONTROL, { job }],
  status_request: [CONTROL, { job, id, detail: text<Detail>() }],
  reply: [CONTROL, { job, id, reply: record<HnpReply>() }],

  contribution: [CONTROL, { ...collective, parts: list<Uint8Array>() }],
  /** The sender has waited a while for members below it. */
  collective_stalled: [CONTROL, collective],
  release: [CONTROL, { ...collective, serial: count(), parts: list<Uint8Array>() }],
  fetch: [CONTROL, { job, id, vpid, request: bytes }],
  fetched: [CONTROL, { job, id, reply: bytes }],

  output: [OUTPUT, { job, chunks: list<OutputChunk>() }],
  output_credit: [URGENT, { job, bytes: count() }],
  /** Follows the host's last output. `remains` says what could not be ended. `isLost` is said by its parent, in its place. */
  job_clean: [
    OUTPUT,
    {
      job,
      vpid,
      stragglers: list<Straggler>(),
      isLost: v.optional(flag),
      remains: v.optional(text()),
      used: v.optional(list<readonly [ProcId, ProcUsage]>()),
      coreDump: v.optional(record<CoreDump>()),
    },
  ],
} as const;

/** Facts for the HNP to decide on. */
export const HNP_MESSAGES = {
  check_in: [CONTROL, { vpid, facts: record<HostFacts>() }],
  launch_is_local: [CONTROL, { vpid, parent: vpid }],
  launch_progress: [CONTROL, { vpid, stage: text() }],
  launch_notice: [CONTROL, { text: text() }],
  /** The host had no Node.js, and now has ours there. */
  runtime_copied: [CONTROL, { vpid, directory: text() }],
  launch_failed: [CONTROL, { vpid, error: record<LaunchError>() }],
  /** `silentMs` is how long the link had been dead when it was given up. */
  daemon_lost: [CONTROL, { vpid, reason: text(), silentMs: v.number() }],
  /** It was sent a signal, and exits once its jobs have ended. */
  daemon_leaving: [CONTROL, { vpid }],
  host_cleaned: [CONTROL, { result: record<CleanResult>() }],
  trace: [CONTROL, { vpid, job: v.optional(job), topic: text<Topic>(), text: text() }],

  port_found: [CONTROL, { job, port: count() }],
  /** The cost of all the pieces that the host has stored. */
  preload_stored: [CONTROL, { job, vpid, total: count() }],
  programs_found: [CONTROL, { job, vpid, world: count(), programs: list<FoundProgram>() }],
  world_started: [CONTROL, { job, vpid, world: count(), failure: v.optional(record<ProcFailure>()) }],
  job_failed: [CONTROL, { job, failure: record<ProcFailure | HostFailure | InternalFailure>() }],
  /** The host's ranks have been sent the signal of stop_job. `stuckOn` is a path that kept them from starting. */
  job_signalled: [CONTROL, { job, vpid, stuckOn: v.optional(text()) }],
  /** The ranks have long been kept from starting by this path. */
  start_stuck: [CONTROL, { job, vpid, path: text() }],
  /** The grace period is over, and these descendants are waited for. */
  lingering: [CONTROL, { job, vpid, busy: list<Straggler>() }],
  /** Of `procs`, those in `failed` did so by themselves, and `stopped` of them ended after our signal. `statuses` has those that are not 0. */
  procs_ended: [
    CONTROL,
    {
      job,
      vpid,
      procs: ranges,
      failed: ranges,
      stopped: count(),
      statuses: list<readonly [ProcId, waitStatus: number | null]>(),
    },
  ],
  /** A rank has touched its heartbeat file. */
  job_progress: [CONTROL, { job }],
  /** ULFM: a rank has asked to be told of deaths. */
  job_listens: [CONTROL, { job }],
  /** `run` counts the MPI programs that the process has run, from 1. */
  library_seen: [CONTROL, { job, proc, run: count(), library: record<SeenLibrary>() }],
  proc_held: [CONTROL, { job }],
  suspended: [URGENT, { job, vpid }],
  /** How much all of the host's readers have taken; infinite once none is left. */
  stdin_taken: [CONTROL, { job, vpid, total: v.number() }],
  request: [CONTROL, { job, id, vpid, proc, request: record<HnpRequest>() }],
  status: [CONTROL, { job, id, vpid, procs: list<ProcStatus>(), collectives: list<PendingCollective>() }],
} as const;

export type DaemonMessage = MessageOf<typeof DAEMON_MESSAGES>;
export type HnpMessage = MessageOf<typeof HNP_MESSAGES>;
export type Message = DaemonMessage | HnpMessage;
export type Of<Type extends Message['type']> = Extract<Message, { type: Type }>;

export function isForHnp(message: Message): message is HnpMessage {
  return message.type in HNP_MESSAGES;
}
