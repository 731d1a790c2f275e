// Launches this daemon's children, and follows each until it checks in.

import type { Predecessor } from '../core/host-facts.ts';
import type { Vpid } from '../core/ids.ts';
import type { ByteStream, Cancel, Clock, DaemonLauncher } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import type { Router } from '../routed/router.ts';
import type { HnpMessage, Of, TreeSettings } from '../wire/messages.ts';
import { PeerCopies } from './peer-copies.ts';

/** A login has many stages, and the HNP needs only the one that a slow host is in. */
const STAGE_DELAY_MS = 200;

export class ChildLaunches {
  readonly copies: PeerCopies;
  private readonly launching = new Map<Vpid, Cancel>();
  private readonly checkingIn = new Map<Vpid, Cancel>();
  private readonly untoldStages = new Map<Vpid, string>();
  private cancelTelling?: Cancel;

  constructor(
    private readonly router: Router,
    private readonly clock: Clock,
    private readonly launcher: DaemonLauncher,
    private readonly settings: TreeSettings,
    private readonly ownAddresses: () => readonly string[],
  ) {
    this.copies = new PeerCopies(router, clock, launcher);
  }

  launch({ vpid, host, predecessor }: Of<'launch_daemon'>): void {
    const { router } = this;
    let settled = false;
    const settle = (outcome?: HnpMessage): void => {
      settled = true;
      this.launching.delete(vpid);
      if (outcome) this.untoldStages.delete(vpid);
      if (outcome) router.report(outcome);
    };
    router.trace.plm?.(1, `launching daemon ${vpid} on ${host.name}`);
    const cancel = this.launcher.launch(host, {
      started: (stream) => {
        settle();
        this.welcome(vpid, stream, predecessor);
      },
      isThisHost: () => settle({ type: 'launch_is_local', vpid, parent: router.vpid }),
      failed: (error) => settle({ type: 'launch_failed', vpid, error }),
      progress: (stage) => this.enterStage(vpid, stage),
      notice: (text) => router.report({ type: 'launch_notice', text }),
      runtimeCopied: (directory) => router.report({ type: 'runtime_copied', vpid, directory }),
      passOn: (...request) => this.copies.ask(vpid, ...request),
    });
    if (!settled) this.launching.set(vpid, cancel);
  }

  cancelAll(): void {
    for (const cancel of this.launching.values()) cancel();
    this.launching.clear();
    this.cancelTelling?.();
    this.copies.cancelAll();
  }

  /** Returns whether the child had yet to check in. */
  stopAwaiting(vpid: Vpid): boolean {
    this.untoldStages.delete(vpid);
    this.checkingIn.get(vpid)?.();
    return this.checkingIn.delete(vpid);
  }

  private enterStage(vpid: Vpid, stage: string): void {
    this.untoldStages.set(vpid, stage);
    this.cancelTelling ??= this.clock.after(STAGE_DELAY_MS, () => this.tellStages());
  }

  private tellStages(): void {
    for (const [vpid, stage] of this.untoldStages)
      this.router.report({ type: 'launch_progress', vpid, stage });
    this.untoldStages.clear();
    this.cancelTelling = undefined;
  }

  private welcome(vpid: Vpid, stream: ByteStream, predecessor?: Predecessor): void {
    const { router, settings } = this;
    const seconds = settings.plm.plm_launch_timeout;
    const giveUp = (): void =>
      router.children.get(vpid)?.close(`it started, but did not check in within ${seconds} s`);
    this.checkingIn.set(vpid, deadline(this.clock, seconds * 1000, giveUp));
    router.attachChild(vpid, stream);
    router.toChildren([vpid], {
      type: 'welcome',
      vpid,
      settings,
      parentAddresses: this.ownAddresses(),
      predecessor,
    });
  }
}
