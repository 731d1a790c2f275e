// The frames that native/shepherd/shepherd.h defines: a length, a type and an id, then the payload.

import type { OnReadOpts } from 'node:net';
import { environmentEntries, type ByteText, type Environment } from '../core/byte-text.ts';
import { sizeOf } from '../core/pieces.ts';
import { limitValues, type ProcessSetup } from '../core/process-setup.ts';
import { parseRanges, valuesOf } from '../core/ranges.ts';
import { flagsOf, namesIn, type NameIn } from '../core/shepherd-constants.ts';
import type { OwnedPath } from './session-files.ts';
import type { Executable, SpawnOrder } from './host-services.ts';

const COMMANDS = namesIn('command');
const EVENTS = namesIn('event');
export const SPAWN_STEPS = namesIn('step');
/** The id of a `failed` that is about a connection, not a process. It is past every node rank. */
export const NO_NODE_RANK = 0xffffffff;
const HEADER_BYTES = 12;
/** Slabs double until one holds several of the shepherd's largest frames. */
const FIRST_SLAB_BYTES = 16 * 1024;
const SLAB_BYTES = 4 * 1024 * 1024;

/** Each header passes through here, since its words are in the host's byte order and need not be aligned. */
const headerBytes = new Uint8Array(HEADER_BYTES);
const header = new Uint32Array(headerBytes.buffer);

export type ShepherdCommand = NameIn<'command'>;
export type ShepherdEvent = NameIn<'event'>;
export type SpawnStep = NameIn<'step'>;

export const words = (...values: number[]): Uint8Array => new Uint8Array(Uint32Array.from(values).buffer);
export const wordsOf = (bytes: Uint8Array): Int32Array => new Int32Array(new Uint8Array(bytes).buffer);
const longWords = (values: bigint[]): Uint8Array => new Uint8Array(BigUint64Array.from(values).buffer);
const strings = (texts: readonly ByteText[]): Uint8Array =>
  Buffer.from(texts.map((text) => `${text}\0`).join(''), 'latin1');

export interface CommandFrame {
  readonly command: ShepherdCommand;
  readonly id: number;
  readonly payload: readonly Uint8Array[];
}

/** All in one buffer, since a new typed array for each header would cost more than a PMI request does. */
export function encodeCommands(frames: readonly CommandFrame[]): Uint8Array {
  const size = frames.reduce((sum, { payload }) => sum + HEADER_BYTES + sizeOf(payload), 0);
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  for (const { command, id, payload } of frames) {
    header[0] = sizeOf(payload);
    header[1] = COMMANDS.indexOf(command);
    header[2] = id;
    for (const part of [headerBytes, ...payload]) {
      bytes.set(part, at);
      at += part.length;
    }
  }
  return bytes;
}

export function setupPayload({ limits, umask, terminal }: ProcessSetup): Uint8Array[] {
  return [longWords(limitValues(limits)), words(umask, terminal.rows, terminal.columns)];
}

export function ownPayload({ kind, number = '0', path }: OwnedPath): Uint8Array[] {
  return [longWords([BigInt(namesIn('owned').indexOf(kind)), BigInt(number)]), strings([path])];
}

/** `ownEnv` shows which names each rank sets for itself. */
export function appPayload(
  { cwd, path, argv }: Executable,
  sharedEnv: Environment,
  ownEnv: Environment,
): Uint8Array {
  const shared = { ...sharedEnv };
  for (const name in ownEnv) if (name in shared) delete shared[name];
  return strings([cwd, path, ...argv, ...environmentEntries(shared)]);
}

export function spawnPayload({
  pty,
  stdin,
  ignoresSigpipe,
  isInteractive,
  cpus,
  ownEnv,
}: SpawnOrder): Uint8Array[] {
  const list = valuesOf(parseRanges(cpus ?? '') ?? []);
  const mask = new BigUint64Array(Math.ceil(((list.at(-1) ?? -1) + 1) / 64));
  for (const cpu of list) mask[cpu >> 6]! |= 1n << BigInt(cpu & 63);
  const flags = flagsOf('spawn_flag', { pty, stdin, no_sigpipe: ignoresSigpipe, interactive: isInteractive });
  return [words(flags, mask.byteLength), new Uint8Array(mask.buffer), strings(environmentEntries(ownEnv))];
}

/** For a socket's `onread`. Frames are handled where they were read, so bulk output is not copied. */
export function createEventReader(
  handle: (event: ShepherdEvent, id: number, payload: Uint8Array) => void,
): OnReadOpts {
  let slab = Buffer.allocUnsafe(FIRST_SLAB_BYTES);
  let start = 0;
  let end = 0;
  return {
    buffer() {
      if (slab.length - end < slab.length / 8) {
        const next = Buffer.allocUnsafe(Math.min(2 * slab.length, SLAB_BYTES));
        end = slab.copy(next, 0, start, end);
        start = 0;
        slab = next;
      }
      return slab.subarray(end);
    },
    callback(count) {
      end += count;
      while (end - start >= HEADER_BYTES) {
        headerBytes.set(slab.subarray(start, start + HEADER_BYTES));
        const payloadAt = start + HEADER_BYTES;
        if (end - payloadAt < header[0]!) break;
        start = payloadAt + header[0]!;
        handle(EVENTS[header[1]!]!, header[2]!, slab.subarray(payloadAt, start));
      }
      return true;
    },
  };
}
