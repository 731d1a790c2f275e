// Arguments, paths and environment values are bytes, and need not be UTF-8.

declare const ENCODING: unique symbol;

/**
 * A string with one character for each byte (Latin-1). ASCII text is its own ByteText, so a literal fits.
 * Node would encode it as UTF-8 once more, so it reaches a file or a program only through `bytesOf`: ESLint holds that.
 */
export type ByteText = string & { readonly [ENCODING]?: 'bytes' };

/** Text as people read it. Neither it nor ByteText fits where the other is wanted. */
export type UnicodeText = string & { readonly [ENCODING]?: 'unicode' };

export function toByteText(text: UnicodeText): ByteText {
  return Buffer.from(text).toString('latin1');
}

export function bytesOf(text: ByteText): Buffer {
  return Buffer.from(text, 'latin1');
}

/** For messages only: bytes that are not UTF-8 are lost. */
export function readable(text: ByteText): UnicodeText {
  return bytesOf(text).toString();
}

/** Environment variables by name. */
export type Environment = Record<string, ByteText>;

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
