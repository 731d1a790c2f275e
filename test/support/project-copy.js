import { cpSync, symlinkSync } from 'node:fs';
import { ROOT } from './run.js';

/** A filter for `cpSync` that leaves out the packages, the build and the history. */
export const isSource = (path) => !/^\/(node_modules|dist[^/]*|\.git)$/.test(path.slice(ROOT.length));

/** Copies the project without its build, so that it can be built in another way. The packages are shared. */
export function copyProject(target) {
  cpSync(ROOT, target, { recursive: true, verbatimSymlinks: true, filter: isSource });
  symlinkSync(`${ROOT}/node_modules`, `${target}/node_modules`);
  return target;
}
