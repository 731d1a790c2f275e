import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';
import { noByteTextToNode } from './scripts/lint-byte-text.js';
import { noImportCycle } from './scripts/lint-cycles.js';

const base = ['core', 'wire', 'routed'];
const daemon = [...base, 'grpcomm', 'iof', 'plm', 'odls', 'pmi'];

/** The rooms that each room may import; docs/architecture.md gives the reasons. */
const mayImport = {
  core: [],
  wire: ['core'],
  routed: ['core', 'wire'],
  grpcomm: base,
  iof: base,
  plm: base,
  odls: ['core', 'wire'],
  pmi: ['core'],
  rmaps: ['core'],
  orted: daemon,
  hnp: [...daemon, 'rmaps', 'orted'],
  cli: [...daemon, 'rmaps', 'orted', 'hnp'],
  rank: ['core', 'pmi'],
};

const roomRules = Object.entries(mayImport).map(([room, allowed]) => {
  const closed = Object.keys(mayImport).filter((other) => other !== room && !allowed.includes(other));
  const pattern = {
    regex: `^(\\.\\./)+(${closed.join('|')})/`,
    message: `src/${room} may import only: ${allowed.join(', ') || 'itself'}.`,
  };
  return {
    files: [`src/${room}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns: [pattern] }] },
  };
});

export default [
  { ignores: ['dist', 'dist-*'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error', 'prefer-const': 'error' } },
  { files: ['test/**'], languageOptions: { globals: globals.mocha } },
  ...tseslint.configs.recommendedTypeChecked.map((config) => ({ ...config, files: ['**/*.ts'] })),
  {
    files: ['**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: {
      orte: { rules: { 'no-byte-text-to-node': noByteTextToNode, 'no-import-cycle': noImportCycle } },
    },
    rules: {
      'orte/no-byte-text-to-node': 'error',
      'orte/no-import-cycle': 'error',
      // One thing in each statement.
      'no-sequences': ['error', { allowInParentheses: false }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  ...roomRules,
];
