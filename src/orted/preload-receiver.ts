// Stores the files that come down the tree for one job, and tells the HNP how far it has got.

import type { ByteText } from '../core/byte-text.ts';
import type { LaunchError } from '../core/io.ts';
import { Latch } from '../core/latch.ts';
import { costOfPiece, type Piece } from '../core/preload.ts';
import { coalesce } from '../core/timers.ts';
import type { Session, Shepherd } from '../odls/host-services.ts';
import type { JobDependencies } from './job-dependencies.ts';

/** Within the job's temporary directory. */
const FOLDER = 'files';

export class PreloadReceiver {
  /** Set once all is stored, to the directory that holds it. */
  readonly directory = new Latch<ByteText>();
  private total = 0;
  private unstored = 0;
  private hasAllCome = false;
  private readonly reportSoon: () => void;

  constructor(
    { job, router, clock }: JobDependencies,
    private readonly shepherd: Shepherd,
    private readonly ready: Pick<Latch<{ readonly session: Session }>, 'when'>,
    private readonly failed: (error: LaunchError) => void,
  ) {
    this.reportSoon = coalesce(clock, () =>
      router.report({ type: 'preload_stored', job, vpid: router.vpid, total: this.total }),
    );
    this.store({ name: FOLDER, kind: 'directory', position: 0, bytes: new Uint8Array(0) }, 0);
  }

  /** No piece marks the end. */
  receive(piece: Piece | undefined): void {
    if (piece) return this.store({ ...piece, name: `${FOLDER}/${piece.name}` }, costOfPiece(piece));
    this.hasAllCome = true;
    this.finishIfDone();
  }

  private store(piece: Piece, cost: number): void {
    const stored = (error?: LaunchError): void => {
      if (error) return this.failed(error);
      this.unstored--;
      this.total += cost;
      this.reportSoon();
      this.finishIfDone();
    };
    this.unstored++;
    this.ready.when(() => this.shepherd.store(piece, stored));
  }

  private finishIfDone(): void {
    if (this.hasAllCome && this.unstored === 0)
      this.ready.when(({ session }) => this.directory.set(`${session.tmpDir}/${FOLDER}`));
  }
}
