// For --stall-timeout: notices when a rank has touched its heartbeat file. Times are compared only with each other,
// since a file server's clock may differ from ours.

import type { ByteText } from '../core/byte-text.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { Lookups } from './host-services.ts';

const LOOKS_IN_A_TIMEOUT = 10;

export class HeartbeatFiles {
  private readonly changeTimes = new Map<ByteText, number | undefined>();
  private cancelTimer?: Cancel;
  private isClosed = false;

  constructor(
    private readonly lookups: Lookups,
    private readonly clock: Clock,
    private readonly stallMs: number,
    private readonly touched: () => void,
  ) {
    this.lookLater();
  }

  add(path: ByteText): void {
    if (!this.changeTimes.has(path)) this.changeTimes.set(path, undefined);
  }

  close(): void {
    this.isClosed = true;
    this.cancelTimer?.();
  }

  private lookLater(): void {
    this.cancelTimer = this.clock.after(this.stallMs / LOOKS_IN_A_TIMEOUT, () => this.look());
  }

  private look(): void {
    const paths = [...this.changeTimes.keys()];
    this.lookups.findChangeTimes(paths, (times) => {
      if (this.isClosed) return;
      if (paths.some((path, index) => this.changeTimes.get(path) !== times[index])) this.touched();
      for (const [index, path] of paths.entries()) this.changeTimes.set(path, times[index]);
      this.lookLater();
    });
  }
}
