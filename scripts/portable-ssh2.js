// An esbuild plug-in that leaves out the optional parts of ssh2 that would keep the daemon from running on any host.

const MISSING = 'throw new Error("not bundled");';

/** By the name that ssh2 requires. */
const REPLACEMENTS = {
  // Addons, which ssh2 does without.
  'cpu-features': MISSING,
  './crypto/build/Release/sshcrypto.node': MISSING,
  // WebAssembly for ChaCha20-Poly1305, which we never offer. It reserves 10 GiB, and fails under `ulimit -v`.
  './crypto/poly1305.js': `module.exports = () => ({ _malloc() {}, cwrap: () => () => { ${MISSING} } });`,
};

export const portableSsh2 = {
  name: 'portable-ssh2',
  setup(build) {
    const unused = new Set(Object.keys(REPLACEMENTS));
    build.onResolve({ filter: /./ }, ({ path, importer }) => {
      if (!Object.hasOwn(REPLACEMENTS, path) || !importer.includes('/ssh2/')) return undefined;
      unused.delete(path);
      return { path, namespace: 'portable-ssh2' };
    });
    build.onLoad({ filter: /./, namespace: 'portable-ssh2' }, ({ path }) => ({
      contents: REPLACEMENTS[path],
    }));
    build.onEnd(() => ({
      errors: [...unused].map((path) => ({
        text: `ssh2 no longer requires ${path}: revise scripts/portable-ssh2.js`,
      })),
    }));
  },
};
