// The system calls of native/rank. A negative result is minus errno.

import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { UserError } from '../core/user-error.ts';

export type Watcher = { readonly watcher: unique symbol };

export interface System {
  /** Has Node's event loop call back while `fd` is readable. */
  watch(fd: number, ready: () => void): Watcher | number;
  keepAlive(watcher: Watcher, on: 0 | 1): void;
  unwatch(watcher: Watcher): void;
  epollCreate(): number;
  epollControl(epoll: number, operation: number, fd: number, events: number): number;
  /** Fills `out` with pairs of descriptor and events. */
  epollWait(epoll: number, out: Int32Array, most: number, timeoutMs: number): number;
  waitFor(fd: number, events: number, timeoutMs: number): number;
  timerCreate(): number;
  /** Zero stops it. */
  timerSet(fd: number, ms: number): number;
  yieldCpu(): number;
  closeFd(fd: number): number;

  listenOn(address: string, port: number): number;
  connectTo(address: string, port: number): number;
  acceptFrom(listener: number): number;
  portOf(fd: number): number;
  /** Turns Nagle's delay off and keep-alive probes on. */
  tuneTcp(fd: number, idleSeconds: number, intervalSeconds: number, probes: number): number;
  setCongestionControl(fd: number, name: string): number;
  /** How often in a row the kernel has sent the same data with no answer. */
  retransmissions(fd: number): number;
  /** Fills `out` with pid, uid and gid. */
  peerCredentials(fd: number, out: Uint32Array): number;
  sendBytes(fd: number, bytes: Uint8Array, start: number, length: number): number;
  sendBoth(
    fd: number,
    a: Uint8Array,
    aAt: number,
    aLength: number,
    b: Uint8Array,
    bAt: number,
    bLength: number,
  ): number;
  receiveBytes(fd: number, into: Uint8Array, start: number, length: number): number;
  sendDescriptor(socket: number, word: number, fd: number): number;
  receiveDescriptor(socket: number, word: Int32Array): number;

  /** A descriptor for memory that has no name in any file system. */
  memoryCreate(size: number): number;
  memoryMap(fd: number): ArrayBuffer | number;
  addressOf(bytes: Uint8Array): number;
  readProcess(pid: number, address: number, into: Uint8Array, start: number, length: number): number;
  /** Under Yama, lets that process and its descendants call readProcess on us. */
  allowReadsBelow(pid: number): number;
}

/** In place of a port: the address is an abstract Unix socket's name. */
export const ABSTRACT = -1;
export const READABLE = 1;
export const WRITABLE = 4;
export const WOULD_BLOCK = -constants.errno.EAGAIN;

/** Loads at first use what only some transports need. */
export const load = createRequire(import.meta.url);

/** Addons lie beside the bundle, wherever that has been copied. Tests run the source against the build's. */
export function loadAddon(name: string): unknown {
  return load(`${import.meta.url.endsWith('.ts') ? '../../dist/rank' : '.'}/${name}.node`);
}

export const system = loadAddon('system') as System;

/** Maps and closes a descriptor of shared memory. An error in its place is passed on. */
export function mapAndClose(fd: number): ArrayBuffer | number {
  if (fd < 0) return fd;
  const memory = system.memoryMap(fd);
  system.closeFd(fd);
  return memory;
}

export function errorText(result: number): string {
  const known = getSystemErrorMap().get(result);
  return known ? `${known[0]} (${known[1]})` : `error ${-result}`;
}

/** `action` completes "could not ...". */
export function must<Value>(result: Value | number, action: string): Value {
  if (typeof result === 'number' && result < 0)
    throw new UserError(`could not ${action}: ${errorText(result)}`);
  return result as Value;
}
