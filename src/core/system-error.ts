import { getSystemErrorMap } from 'node:util';
import { messageOf } from './user-error.ts';

/** "no such file or directory", without the code, call and path that Node's message has too. */
export function systemReason(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
