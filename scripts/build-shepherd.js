// Compiles the shepherd. Its protocol's constants come from the file that the daemon reads them from too.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compileC } from './compile-c.js';

/** For the group `step`: `enum step { STEP_FORK, ... }`, STEP_COUNT, and EACH_STEP(X) to list them. */
function declare(group, names) {
  const prefix = group.toUpperCase();
  const valueOf = (index) => (group.endsWith('_flag') ? 1 << index : index);
  const members = names.map((name, index) => `${prefix}_${name.toUpperCase()} = ${valueOf(index)}`);
  const each = names.map((name) => `X(${name.toUpperCase()}, ${name})`);
  return [
    `enum ${group} { ${members.join(', ')} };`,
    `#define ${prefix}_COUNT ${names.length}`,
    `#define EACH_${prefix}(X) ${each.join(' ')}`,
  ];
}

/** By default it is static where the C library allows: it starts sooner, and runs on hosts with an older one. */
export async function buildShepherd(root, output) {
  const folder = join(root, 'native/shepherd');
  const protocol = JSON.parse(readFileSync(join(folder, 'protocol.json'), 'utf8'));
  const lines = Object.entries(protocol).flatMap(([group, members]) => declare(group, Object.keys(members)));
  const headers = mkdtempSync(`${output}-headers-`);
  const compile = (...more) => compileC(folder, output, [`-I${headers}`, ...more]);
  try {
    writeFileSync(join(headers, 'protocol.h'), `${lines.join('\n')}\n`);
    await compile('-s', '-static').catch(() => compile());
  } finally {
    rmSync(headers, { recursive: true });
  }
}
