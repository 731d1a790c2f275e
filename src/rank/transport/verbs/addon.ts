// The calls of native/verbs, which is loaded only on a host that has RDMA devices. A negative result is
// minus errno.

import { messageOf, UserError } from '../../../core/user-error.ts';
import { loadAddon } from '../../system.ts';

type Handle<Name> = { readonly of: Name };

export interface DeviceInfo {
  readonly handle: Handle<'device'>;
  readonly ports: number;
  readonly maxCompletions: number;
  readonly maxReceives: number;
  readonly maxReadsIn: number;
  readonly maxReadsOut: number;
  readonly completionFd: number;
  readonly asyncFd: number;
}

export interface GidEntry {
  readonly index: number;
  readonly gid: Buffer;
  readonly type: 'RoCE v2' | 'RoCE v1' | 'InfiniBand';
}

export interface PortInfo {
  readonly state: string;
  readonly active: number;
  readonly needsGrh: number;
  readonly lid: number;
  readonly managerLid: number;
  /** An `ibv_mtu`: 128 bytes times 2 to this power. */
  readonly mtu: number;
  readonly maxMessage: number;
  readonly gids: readonly GidEntry[];
  readonly pkeys: readonly number[];
}

export interface Region {
  readonly handle: Handle<'region'>;
  readonly address: number;
  readonly localKey: number;
  readonly remoteKey: number;
}

export interface QueuePair {
  readonly handle: Handle<'queue pair'>;
  readonly number: number;
  readonly inlineLimit: number;
}

export type Settings = Readonly<
  Record<'mtu' | 'reads' | 'ackTimeout' | 'retryCount' | 'rnrRetryCount' | 'rnrTimer', number> &
    /** Where one is negative, the path's own holds. */
    Record<'serviceLevel' | 'trafficClass', number>
>;
export type Path = Readonly<
  Record<'port' | 'pkeyIndex' | 'gidIndex' | 'needsGrh' | 'hopLimit' | 'psn', number> &
    Record<'remotePsn' | 'remoteNumber' | 'remoteLid', number> & { remoteGid: Buffer }
>;

export interface CmChannel {
  readonly handle: Handle<'channel'>;
  readonly fd: number;
}

export interface CmEvent {
  readonly name: `RDMA_CM_EVENT_${string}`;
  /** For a connection request, a new one. */
  readonly id: number;
  readonly status: number;
  /** The peer's private data, perhaps padded. */
  readonly data: Buffer;
}

type Local = [id: number, address: number, length: number, key: number];

export interface Verbs {
  /** Raises the soft limit to the hard one, and returns it in bytes. */
  raiseMemlock(): number;
  /** InfiniBand and RoCE devices. */
  deviceNames(): string[] | number;
  openDevice(name: string): DeviceInfo | number;
  closeDevice(device: Handle<'device'>): void;
  createQueues(device: Handle<'device'>, completions: number, receives: number): number;
  queryPort(device: Handle<'device'>, port: number): PortInfo | number;
  nextAsyncEvent(
    device: Handle<'device'>,
  ): { type: number; text: string; brokenQueuePair?: number } | undefined;

  createQueuePair(device: Handle<'device'>, depth: number, inline: number): QueuePair | number;
  destroyQueuePair(pair: Handle<'queue pair'>): number;
  connectQueuePair(pair: Handle<'queue pair'>, path: Path, settings: Settings): number;

  /** Peers may read it, or else the device may write to it. */
  registerMemory(
    device: Handle<'device'>,
    bytes: Uint8Array,
    length: number,
    forPeers: 0 | 1,
  ): Region | number;
  deregisterMemory(region: Handle<'region'>): number;
  postReceive(device: Handle<'device'>, ...local: Local): number;
  postSend(pair: Handle<'queue pair'>, ...rest: [...Local, immediate: number, inline: 0 | 1]): number;
  postRead(pair: Handle<'queue pair'>, ...rest: [...Local, remoteAddress: number, remoteKey: number]): number;
  /** Fills `out` with id, status, queue pair, length, immediate and vendor error for each. */
  pollCompletions(device: Handle<'device'>, out: Uint32Array, most: number): number;
  requestNotification(device: Handle<'device'>): number;
  takeNotifications(device: Handle<'device'>): void;
  statusText(status: number): string;

  cmOpen(): CmChannel | number;
  cmClose(channel: Handle<'channel'>): void;
  cmBind(channel: Handle<'channel'>, address: string): number;
  cmPort(id: number): number;
  cmListen(id: number): number;
  cmResolveAddress(id: number, address: string, port: number, timeoutMs: number): number;
  cmResolveRoute(id: number, timeoutMs: number, trafficClass: number): number;
  cmConnect(id: number, queuePair: number, settings: Settings, data: Buffer, length: number): number;
  cmAccept(id: number, queuePair: number, settings: Settings): number;
  cmReject(id: number, reason: number): number;
  cmConnectQueuePair(id: number, pair: Handle<'queue pair'>, settings: Settings): number;
  cmEstablish(id: number): number;
  cmDestroy(id: number): number;
  cmNextEvent(channel: Handle<'channel'>): CmEvent | undefined;
}

export let verbs: Verbs;

export function loadVerbs(): void {
  try {
    verbs = loadAddon('verbs') as Verbs;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND')
      throw new UserError(
        `the verbs addon, which needs rdma-core 35 or later, does not load: ${messageOf(error)}`,
      );
    throw new UserError(
      'orte-ts was built without the headers of libibverbs and librdmacm; install those of rdma-core 35 or later, then run `npm run build` in the directory of orte-ts',
    );
  }
}

/** `enum ibv_wc_status`, in order. */
const STATUSES = `SUCCESS LOC_LEN_ERR LOC_QP_OP_ERR LOC_EEC_OP_ERR LOC_PROT_ERR WR_FLUSH_ERR MW_BIND_ERR
  BAD_RESP_ERR LOC_ACCESS_ERR REM_INV_REQ_ERR REM_ACCESS_ERR REM_OP_ERR RETRY_EXC_ERR RNR_RETRY_EXC_ERR
  LOC_RDD_VIOL_ERR REM_INV_RD_REQ_ERR REM_ABORT_ERR INV_EECN_ERR INV_EEC_STATE_ERR FATAL_ERR RESP_TIMEOUT_ERR
  GENERAL_ERR TM_ERR TM_RNDV_INCOMPLETE`;
export const FLUSHED = 5;

export function describeStatus(status: number, vendorError: number): string {
  const vendor = vendorError === 0 ? '' : `, vendor error 0x${vendorError.toString(16)}`;
  return `IBV_WC_${STATUSES.split(/\s+/)[status] ?? status} (${verbs.statusText(status)})${vendor}`;
}
