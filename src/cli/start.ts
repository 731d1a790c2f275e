// The first code that Node runs where no snapshot fits: `node start.cjs COMMAND ARGS...`.

import { announce, loadCommand } from './bundles.ts';

const [command = '', ...args] = process.argv.slice(2);
if (parseInt(process.versions.node) < 20) {
  console.error(`Node.js ${process.version} is too old: orte-ts needs version 20 or later`);
  process.exit(1);
}
announce(command, args);
loadCommand(command, { payloadDir: __dirname, builtIn: require }).main(__dirname, args);
