// Reads PMIx's v3 encoding from a client, trusting no length or count in it.

import type { ByteText } from '../../core/byte-text.ts';
import type { ProcName } from '../../core/pmi-runtime.ts';
import { ProtocolError } from '../limits.ts';
import { NUMBER_BYTES, Type } from './constants.ts';

const MAX_NESTING = 8;
/** Each takes far more memory here than on the wire. A frame full of real process names has fewer. */
const MAX_ELEMENTS = 500_000;

/** The message is sound as far as we can tell, but holds a type of value that we cannot read past. */
export class UnsupportedType extends Error {}

export interface Value {
  /** For a string or a number; a value of no type counts as 1, since it stands for "true". */
  readonly data: string | number | undefined;
  /** With its type, as it came. */
  readonly encoded: ByteText;
}

export type Infos = ReadonlyMap<string, Value>;

export class Reader {
  private at = 0;
  private elements = 0;

  constructor(private readonly input: ByteText) {}

  get atEnd(): boolean {
    return this.at >= this.input.length;
  }

  take(length: number): ByteText {
    if (length > this.input.length - this.at) throw new ProtocolError('a message that ends too early');
    const start = this.at;
    this.at += length;
    return this.input.slice(start, this.at);
  }

  unsigned(length: number): number {
    const bytes = this.take(length);
    let value = 0;
    for (let at = 0; at < length; at++) value = value * 256 + bytes.charCodeAt(at);
    return value;
  }

  readonly u8 = (): number => this.unsigned(1);
  readonly u32 = (): number => this.unsigned(4);
  readonly string = (): ByteText => this.take(this.u32()).slice(0, -1);
  readonly bytes = (): ByteText => this.take(this.sized());
  readonly proc = (): ProcName => ({ namespace: this.string(), rank: this.u32() });

  /** A C `int`, `size_t` or `pid_t`, which says how wide it is. */
  readonly sized = (): number => {
    const length = NUMBER_BYTES[this.unsigned(2)];
    if (length === undefined) throw new ProtocolError('a number of no known width');
    return this.unsigned(length);
  };

  /** Only the handshake has these. */
  terminated(): ByteText {
    const end = this.input.indexOf('\0', this.at);
    return this.take(end < 0 ? Infinity : end + 1 - this.at).slice(0, -1);
  }

  field<Element>(read: () => Element): Element {
    const count = this.u32();
    if (count !== 1) throw new ProtocolError(`${count} elements where there must be one`);
    return read();
  }

  repeat<Element>(count: number, read: () => Element): Element[] {
    this.elements += count;
    if (this.elements > MAX_ELEMENTS)
      throw new ProtocolError(`a message of more than ${MAX_ELEMENTS} elements`);
    const elements: Element[] = [];
    while (elements.length < count) elements.push(read());
    return elements;
  }

  list<Element>(read: () => Element): Element[] {
    const count = this.field(this.sized);
    if (count > 0 && this.u32() !== count) throw new ProtocolError('a list with two different lengths');
    return this.repeat(count, read);
  }

  readonly info = (depth = 0): [string, Value] => {
    const key = this.string();
    this.u32();
    const start = this.at;
    const data = this.payload(this.unsigned(2), depth);
    return [key, { data, encoded: this.input.slice(start, this.at) }];
  };

  infos(): Infos {
    return new Map(this.list(this.info));
  }

  private payload(type: number, depth: number): Value['data'] {
    if (depth > MAX_NESTING) throw new ProtocolError('values that are nested too deeply');
    const length = NUMBER_BYTES[type];
    if (length !== undefined) return this.unsigned(length);
    switch (type) {
      case Type.undefined:
        return 1;
      case Type.string:
      case Type.float:
      case Type.double:
        return this.string();
      case Type.size:
      case Type.pid:
      case Type.int:
      case Type.uint:
        return this.sized();
      case Type.bytes:
      case Type.compressedString:
        return void this.bytes();
      case Type.timeval:
        return void this.take(16);
      case Type.proc:
        return void this.proc();
      case Type.info:
        return void this.info(depth + 1);
      case Type.envar:
        // A name, a value and a separator.
        this.string();
        this.string();
        return void this.u8();
      case Type.array: {
        const elementType = this.unsigned(2);
        const count = this.sized();
        if (elementType !== Type.undefined) this.repeat(count, () => this.payload(elementType, depth + 1));
        return undefined;
      }
      default:
        throw new UnsupportedType(`a value of type ${type}`);
    }
  }
}

export function stringIn(infos: Infos, key: string): ByteText | undefined {
  const data = infos.get(key)?.data;
  return typeof data === 'string' ? data : undefined;
}

/** 0 when absent, so it serves for flags too. */
export function numberIn(infos: Infos, key: string): number {
  const data = infos.get(key)?.data;
  return typeof data === 'number' ? data : 0;
}
