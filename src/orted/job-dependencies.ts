import type { JobId, Vpid } from '../core/ids.ts';
import type { PmiRuntime, PmiServer } from '../core/pmi-runtime.ts';
import type { Scope } from '../core/scope.ts';
import type { Trace } from '../core/trace.ts';
import type { World } from '../core/world.ts';
import type { HostServices } from '../odls/host-services.ts';
import type { Router } from '../routed/router.ts';

/** What the parts of one job on one daemon have in common. */
export interface JobDependencies {
  readonly job: JobId;
  readonly router: Router;
  readonly clock: Scope;
  readonly host: HostServices;
  /** Filled in when the job's settings arrive. */
  readonly trace: Trace;
  readonly worlds: World[];
  /** The first number of a name in ORTE's traces. */
  readonly family: number;
  hostName(vpid: Vpid): string;
  createPmiServer(runtime: PmiRuntime): PmiServer;
}
