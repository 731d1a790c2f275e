// An esbuild plug-in that leaves out of ssh2 what a launch never uses but would pay for when it is loaded.

const MISSING = 'throw new Error("not bundled");';
const UNUSED = 'const unused = () => { throw new Error("not bundled"); };';

/** By the name that ssh2 or one of its dependencies requires. */
const REPLACEMENTS = {
  // Optional addons, which ssh2 does without. The daemon's files must run on any host.
  'cpu-features': MISSING,
  './crypto/build/Release/sshcrypto.node': MISSING,
  // WebAssembly for ChaCha20-Poly1305, which we never offer. It reserves 10 GiB, and fails under `ulimit -v`.
  './crypto/poly1305.js': `${UNUSED} module.exports = () => ({ _malloc() {}, cwrap: () => unused });`,
  './protocol/SFTP.js': 'exports.SFTP = class {};',
  // For passphrases, which we never ask for.
  'bcrypt-pbkdf': `${UNUSED} exports.pbkdf = unused;`,
  // For Windows' agents.
  child_process: `${UNUSED} exports.execFile = unused;`,
  // For compression, which we never offer. ssh2 makes one stream at load, to find its class.
  zlib: 'exports.constants = {}; exports.createInflate = () => ({ _handle: {} });',
  'safer-buffer': 'exports.Buffer = Buffer;',
  // asn1 checks its own arguments with these two; Node's module takes milliseconds to load.
  assert: `
    exports.ok = (value, message) => { if (!value) throw new Error(message ?? "assertion failed"); };
    exports.equal = (one, other, message) => exports.ok(one == other, message);`,
};

export const slimSsh2 = {
  name: 'slim-ssh2',
  setup(build) {
    build.onResolve({ filter: /./ }, ({ path, importer }) =>
      Object.hasOwn(REPLACEMENTS, path) && /node_modules\/(ssh2|asn1)\//.test(importer)
        ? { path, namespace: 'slim-ssh2' }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'slim-ssh2' }, ({ path }) => ({ contents: REPLACEMENTS[path] }));
  },
};
