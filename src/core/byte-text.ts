// Arguments, paths and environment values are bytes, and need not be UTF-8.

/** A string with one character for each byte (Latin-1). ASCII text is its own ByteText. */
export type ByteText = string;

export function toByteText(text: string): ByteText {
  return Buffer.from(text).toString('latin1');
}

export function bytesOf(text: ByteText): Buffer {
  return Buffer.from(text, 'latin1');
}

/** For messages only: bytes that are not UTF-8 are lost. */
export function readable(text: ByteText): string {
  return bytesOf(text).toString();
}

/** Environment variables by name. */
export type Environment = Record<ByteText, ByteText>;

/** Reads `NAME=value` entries; the last of a name wins. */
export function parseEnvironment(entries: Iterable<ByteText>): Environment {
  const environment = Object.create(null) as Environment;
  for (const entry of entries) {
    const equals = entry.indexOf('=');
    if (equals > 0) environment[entry.slice(0, equals)] = entry.slice(equals + 1);
  }
  return environment;
}

export function environmentEntries(environment: Environment): ByteText[] {
  return Object.keys(environment).map((name) => `${name}=${environment[name]}`);
}
