import type { Files } from '../core/files.ts';
import type { PlmParams } from '../core/params/plm.ts';
import type { Trace } from '../core/trace.ts';

export type Variables = Record<string, string | undefined>;

export interface LauncherSettings {
  readonly params: PlmParams;
  /** The directory that holds all that a daemon needs, and its build.json. */
  readonly payloadDir: string;
  readonly nodePath: string;
  readonly env: Variables;
  /** The daemons must go on when one of their hosts fails. */
  readonly outlivesHosts: boolean;
  readonly files: Files;
  readonly trace: Trace;
}
