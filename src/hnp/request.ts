// What a command line asks for. It is plain data, because `mpirun --dvm` sends it to another process.

import type { ByteText } from '../core/byte-text.ts';
import type { Rank } from '../core/ids.ts';
import type { PlmParams } from '../core/params/plm.ts';
import type { RuntimeParams } from '../core/params/runtime.ts';
import type { PreloadItem } from '../core/preload.ts';
import type { ProcessSetup } from '../core/process-setup.ts';
import type { Command } from '../core/world.ts';
import type { PlacementRequest } from '../rmaps/request.ts';

export interface JobRequest {
  /** One for each part of an MPMD line, in the order of the placement's apps. */
  readonly commands: readonly Command[];
  readonly preload: readonly PreloadItem[];
  readonly placement: PlacementRequest;
  /** The caller's `NAME=value` entries, unfiltered; empty under -genvnone. */
  readonly environment: readonly ByteText[];
  /** Its bin and lib go in front of every rank's PATH and LD_LIBRARY_PATH. */
  readonly prefix?: ByteText;
  readonly stdin: Rank | 'all' | 'none';
  /** Whether a rank's stdout is a pty or a pipe. */
  readonly pty: boolean;
  /** What the ranks print does not go to a terminal alone, so they should print no control codes. */
  readonly dumbTerminal: boolean;
  /** The caller's umask, limits and terminal size. */
  readonly setup: ProcessSetup;
  readonly graceSeconds: number;
  readonly timeoutSeconds?: number;
  /** Whose launcher the command line was taken to be for, and why. */
  readonly reading: string;
  /** As under Hydra, ranks may exit 0 without finalizing, if the others soon end too. */
  readonly excusesUnfinalized: boolean;
  readonly pmiPort: boolean;
  /** The process that holds the descriptors that the caller gave mpirun. */
  readonly callerPid: number;
  readonly showProgress: boolean;
  readonly printRankMap: boolean;
  readonly printExitCodes: boolean;
  readonly stackTraces: boolean;
  readonly keepDescendants: boolean;
  readonly maxRestarts: number;
  /** A restart may have fewer ranks than the job began with, down to this many. */
  readonly minRanks?: number;
  readonly stallSeconds?: number;
  /** ULFM: the other ranks are told of a rank's death, and go on. */
  readonly survivesLosses: boolean;
  readonly stats: boolean;
  /** Someone wants the job's account, with what each rank used. */
  readonly measures: boolean;
  /** How long mpirun had been running when it submitted the job. */
  readonly elapsedMs?: number;
  readonly holdsInInit: boolean;
  /** The rank that reads stdin has a terminal of its own, for a debugger. */
  readonly isInteractive: boolean;
  readonly torchEnv: boolean;
  readonly displayMap: boolean;
  readonly reportBindings: boolean;
  /** Map the job and show the layout in this form, but start no rank. */
  readonly dryRun?: 'text' | 'json';
  readonly params: RuntimeParams & PlmParams;
}
