// An ESLint rule against import cycles. Unlike the published ones, it counts imports of types too: two files that
// need each other's types are as hard to read apart as two that call each other.

import { dirname, relative, resolve } from 'node:path';

function importsOf(program, path) {
  const statements = program.getSourceFile(path)?.statements ?? [];
  const names = statements.flatMap(({ moduleSpecifier }) => moduleSpecifier?.text ?? []);
  return names.filter((name) => name.startsWith('.')).map((name) => resolve(dirname(path), name));
}

/** The shortest chain of imports that leads from one file to the other. */
function findChain(program, from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [path, chain] of chains) {
    if (path === to) return chain;
    for (const next of importsOf(program, path)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

export const noImportCycle = {
  meta: { messages: { cycle: 'This import leads back here: {{chain}}.' } },
  create({ filename, cwd, sourceCode, report }) {
    function check(node) {
      if (!node.source?.value.startsWith('.')) return;
      const imported = resolve(dirname(filename), node.source.value);
      const chain = findChain(sourceCode.parserServices.program, imported, filename);
      if (!chain) return;
      report({
        node,
        messageId: 'cycle',
        data: { chain: chain.map((path) => relative(cwd, path)).join(' > ') },
      });
    }
    return { ImportDeclaration: check, ExportNamedDeclaration: check, ExportAllDeclaration: check };
  },
};
