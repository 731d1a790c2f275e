// Starts the root shepherd for mpirun's own daemon. A remote daemon is started by its root instead.

import { spawn } from 'node:child_process';

export interface RootShepherd {
  readonly address: Promise<string>;
  readonly alive: boolean;
  /** Lets it go, and resolves once it has gone. */
  stop(): Promise<void>;
}

/** `descriptorLimit` is the caller's `ulimit -n`, from before Node raised it. */
export function startRootShepherd(payloadDir: string, descriptorLimit: string): RootShepherd {
  // Its own session keeps it clear of the terminal's signals, and of a kill of mpirun's process group.
  const root = spawn(`${payloadDir}/shepherd`, ['serve', descriptorLimit], {
    detached: true,
    cwd: '/',
    env: {},
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const gone = new Promise<void>((resolve) => root.on('exit', () => resolve()).on('error', () => resolve()));
  const address = new Promise<string>((resolve, reject) => {
    root.on('error', reject).on('exit', (code) => reject(new Error(`it exited with code ${code}`)));
    root.stdout.once('data', (name: Buffer) => resolve(name.toString()));
  });
  address.catch(() => {});
  return {
    address,
    get alive() {
      return root.exitCode === null && root.signalCode === null;
    },
    stop() {
      root.stdin.destroy();
      return gone;
    },
  };
}
