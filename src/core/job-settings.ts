import type { ByteText } from './byte-text.ts';
import type { Rank } from './ids.ts';
import type { ProcessSetup } from './process-setup.ts';
import type { TraceLevels } from './trace.ts';

/** What every daemon needs to know of a job, besides its worlds. */
export interface JobSettings {
  /** Unique and public: it names the job's directories and marks its processes. */
  readonly marker: string;
  /** 32 hex digits, the same for all jobs of a DVM. */
  readonly transportKey: string;
  /** The caller's `NAME=value` entries, less those of one host, login or enclosing job. */
  readonly environment: readonly ByteText[];
  /** Those that a host gets only if it has no value of its own. */
  readonly fallbacks: readonly ByteText[];
  readonly setup: ProcessSetup;
  readonly prefix?: ByteText;
  readonly stdin: Rank | 'all' | 'none';
  readonly pty: boolean;
  readonly dumbTerminal: boolean;
  readonly requireFinalize: boolean;
  readonly spareProbing: boolean;
  /** Those that several hosts have, and that therefore lead to none of them. */
  readonly sharedAddresses: readonly string[];
  /** Files come down the tree, and the ranks wait for them. */
  readonly preloads: boolean;
  /** MPICH's ranks connect to the job's port, in place of using the descriptor that they inherit. */
  readonly pmiPort: boolean;
  /** On daemon 0's host, it holds the descriptors that the caller gave mpirun. */
  readonly callerPid: number;
  readonly levels: TraceLevels;
  /** Counts from 0. */
  readonly attempt: number;
  readonly maxRestarts: number;
  /** ULFM: the other ranks are told of a rank's death, and go on. */
  readonly survivesLosses: boolean;
  /** Daemons say when their ranks have started, and what each used. */
  readonly measures: boolean;
  /** The first world's ranks wait in MPI_Init until they are released. */
  readonly holdsInInit: boolean;
  /** The rank that reads stdin has a terminal of its own, for a debugger. */
  readonly isInteractive: boolean;
  /** With --stall-timeout, the heartbeat files are watched. */
  readonly stallMs?: number;
  /** Where rank 0 can listen, for --torch-env. */
  readonly torchMaster?: { readonly address: string; readonly port: number };
}
