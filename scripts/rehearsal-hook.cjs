// Preloaded into mpirun and the daemon by rehearse.js: saves the command's code cache as it exits.

const { writeFileSync } = require('node:fs');
const os = require('node:os');
const vm = require('node:vm');

const command = process.argv[2];

// Under its real name, the daemon would be taken for a second name of this host, and sent home.
if (command === 'orted') os.hostname = () => 'understudy';

vm.Script = class extends vm.Script {
  constructor(source, { filename }) {
    super(source, { filename });
    if (!filename.endsWith(`/${command}.cjs`)) return;
    process.on('exit', () =>
      writeFileSync(`${process.env.REHEARSAL_STAGE}/${command}.cache`, this.createCachedData()),
    );
  }
};
