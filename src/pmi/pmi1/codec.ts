// PMI-1 lines: `cmd=name key=value ...` and a newline.

/** These fields may hold spaces, so they come last and take the rest of the line. */
const TRAILING = ['value', 'message'];

export type Fields = Readonly<Record<string, string | number | undefined>>;

/** Reads one line, given without its newline. `cmd` is a field like any other; a word with no `=` is skipped. */
export function parseLine(line: string): Map<string, string> {
  const fields = new Map<string, string>();
  let start = 0;
  for (const word of line.split(' ')) {
    const equals = word.indexOf('=');
    if (equals > 0) {
      const key = word.slice(0, equals);
      if (TRAILING.includes(key)) return fields.set(key, line.slice(start + equals + 1));
      fields.set(key, word.slice(equals + 1));
    }
    start += word.length + 1;
  }
  return fields;
}

/** Ends in a newline. Undefined fields are left out, and a newline in a value is written as backslash-n. */
export function formatLine(cmd: string, fields: Fields = {}): string {
  let line = `cmd=${cmd}`;
  let trailing = '';
  for (const [key, value] of Object.entries(fields)) {
    if (value === undefined) continue;
    if (TRAILING.includes(key)) trailing = ` ${key}=${value}`;
    else line += ` ${key}=${value}`;
  }
  return `${(line + trailing).replaceAll('\n', '\\n')}\n`;
}

/** Gives a `message` its newlines back. */
export function unescapeMessage(message: string): string {
  return message.replaceAll('\\n', '\n');
}
