import type { ByteText, Environment } from '../../core/byte-text.ts';
import type { Given } from './scan.ts';
import type { Settings } from './settings.ts';

/** All that the caller said, in one way or another. */
export interface Context {
  /** The options of the whole command, in order. */
  readonly options: readonly Given[];
  readonly settings: Settings;
  readonly environment: Environment;
  readonly cwd: ByteText;
}
