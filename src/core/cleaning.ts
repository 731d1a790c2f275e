// What orte-clean asks of one host, and what it is told.

export interface CleanRequest {
  readonly dryRun: boolean;
}

export interface CleanResult {
  /** Directories count once, whatever they hold. */
  readonly files: number;
  readonly processes: number;
  /** A line for each thing that was removed, or would be. */
  readonly removed: string[];
  /** A line for each session that was left alone, with the reason. */
  readonly spared: string[];
  readonly problems: string[];
}
