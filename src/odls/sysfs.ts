// Reads what the kernel says of this host. What is missing, as in some containers, reads as empty.

import { accessSync, constants, existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';

export interface Sysfs {
  /** Trimmed. */
  readonly read: (path: string) => string;
  list(path: string): string[];
  realPath(path: string): string;
  /** Whether a device file may be opened. A cgroup's rules count, and the device is not woken. */
  mayOpen(path: string): boolean;
}

function orElse<Result>(fallback: Result, work: () => Result): Result {
  try {
    return work();
  } catch {
    return fallback;
  }
}

export function sysfsAt(root = ''): Sysfs {
  return {
    // An exception costs far more than a look. Some kernels end a list with a NUL.
    read: (path) =>
      existsSync(root + path)
        ? orElse('', () =>
            readFileSync(root + path, 'utf8')
              .replaceAll('\0', '')
              .trim(),
          )
        : '',
    list: (path) => orElse([], () => readdirSync(root + path)),
    realPath: (path) => orElse('', () => realpathSync.native(root + path)),
    mayOpen: (path) =>
      orElse(false, () => {
        accessSync(root + path, constants.R_OK | constants.W_OK);
        return true;
      }),
  };
}
