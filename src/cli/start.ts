// The first code that Node runs: `node start.cjs COMMAND ARGS...`. It loads the command's bundle, and
// any that it imports lazily, from V8's code cache. A cache made by another Node is simply ignored.

import { readFileSync, writeSync } from 'fs';
import { Script } from 'vm';

interface Bundle {
  exports: { main?(payloadDir: string, args: string[]): void };
}

const loaded = new Map<string, Bundle>();

function load(name: string): Bundle['exports'] {
  if (!name.startsWith('./')) return module.require(name) as object;
  let bundle = loaded.get(name);
  if (!bundle) {
    const filename = `${__dirname}/${name.slice(2)}`;
    const cachedData = readFileSync(filename.replace(/cjs$/, 'cache'));
    const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
    loaded.set(name, (bundle = { exports: {} }));
    (script.runInThisContext() as (module: Bundle, require: typeof load) => void)(bundle, load);
  }
  return bundle.exports;
}

const [command, ...args] = process.argv.slice(2);
if (parseInt(process.versions.node) < 20) {
  console.error(`Node.js ${process.version} is too old: orte-ts needs version 20 or later`);
  process.exit(1);
}
// The launcher waits for this line to learn that the host's Node works.
if (command === 'orted' && process.env.ORTE_SHEPHERD) writeSync(1, 'orte-ts:ready\n');
load(`./${command}.cjs`).main!(__dirname, args);
