// OpenSSH's patterns: * and ?, and lists in which one negated match rules out the rest.

export type Matcher = (name: string) => boolean;

export function hasWildcard(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

function compile(pattern: string): Matcher {
  if (!hasWildcard(pattern)) return (name) => name === pattern;
  const literal = pattern.replace(/[\\^$.+()[\]{}|]/g, '\\$&');
  const expression = new RegExp(`^${literal.replaceAll('?', '.').replace(/\*+/g, '.*')}$`, 's');
  return (name) => expression.test(name);
}

export function compilePatterns(patterns: readonly string[]): Matcher {
  const wanted = patterns.filter((pattern) => !pattern.startsWith('!')).map(compile);
  const barred = patterns
    .filter((pattern) => pattern.startsWith('!'))
    .map((pattern) => compile(pattern.slice(1)));
  return (name) => wanted.some((matches) => matches(name)) && !barred.some((matches) => matches(name));
}
