// Run by `node --build-snapshot` with PAYLOAD_DIR COMMAND V8_FLAGS THEIR_DEFAULTS BUILT_INS... . The snapshot
// holds the command and those modules loaded, and Node's own code compiled; it is started with PAYLOAD_DIR ARGS... .
// See scripts/build-snapshots.js.

import { realpathSync } from 'fs';
import { setFlagsFromString, startupSnapshot } from 'v8';
import { announce, loadCommand, type LoaderSetting } from './bundles.ts';
import { warmUp } from './warm-up.ts';

const [payloadDir = '', command = '', flags = '', defaultFlags = '', ...builtIns] = process.argv.slice(2);

const setting: LoaderSetting = {
  payloadDir,
  builtIn: require,
  // V8 takes a code cache only under the flags that it was made with, which are the defaults.
  compile(compile) {
    setFlagsFromString(defaultFlags);
    const script = compile();
    setFlagsFromString(flags);
    if (script.cachedDataRejected && startupSnapshot.isBuildingSnapshot())
      throw new Error('a flag is not set back to its default');
    return script;
  },
};
const bundle = loadCommand(command, setting);
for (const name of builtIns) setting.builtIn(name);

startupSnapshot.setDeserializeMainFunction(() => {
  const [movedTo = '', ...args] = process.argv.slice(1);
  setting.payloadDir = realpathSync.native(movedTo);
  announce(command, args);
  bundle.main(setting.payloadDir, args);
});
void warmUp();
