// Loads a command's bundle, and any that it imports lazily, from V8's code cache. A cache that was made
// by another Node is simply ignored.

import { readFileSync, writeSync } from 'fs';
import { Script, type ScriptOptions } from 'vm';

export interface CommandBundle {
  main(payloadDir: string, args: string[]): void;
}

export interface LoaderSetting {
  payloadDir: string;
  builtIn(name: string): unknown;
  compile?(compile: () => Script): Script;
}

type Wrapper = (module: { exports: unknown }, require: (name: string) => unknown) => void;

export function loadCommand(command: string, setting: LoaderSetting): CommandBundle {
  const loaded = new Map<string, { exports: unknown }>();
  const load = (name: string): unknown => {
    if (!name.startsWith('./')) return setting.builtIn(name);
    let bundle = loaded.get(name);
    if (!bundle) {
      const filename = `${setting.payloadDir}/${name.slice(2)}`;
      const options: ScriptOptions = {
        filename,
        cachedData: readFileSync(filename.replace(/cjs$/, 'cache')),
      };
      const compile = (): Script => new Script(readFileSync(filename, 'latin1'), options);
      bundle = { exports: {} };
      loaded.set(name, bundle);
      ((setting.compile?.(compile) ?? compile()).runInThisContext() as Wrapper)(bundle, load);
    }
    return bundle.exports;
  };
  return load(`./${command}.cjs`) as CommandBundle;
}

/** The launcher waits for this line to learn that the host's Node works. */
export function announce(command: string, args: readonly string[]): void {
  if (command === 'orted' && args[0]?.endsWith('-link')) writeSync(1, 'orte-ts:ready\n');
}
