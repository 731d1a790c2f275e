// Reads known_hosts files once for all the hosts that are launched together, and runs KnownHostsCommand for each.

import { toByteText } from '../../core/byte-text.ts';
import { nodeClock } from '../../core/node-clock.ts';
import { messageOf } from '../../core/user-error.ts';
import { askProgram, environmentFor, requirePlainNames } from '../child.ts';
import type { LauncherSettings } from '../settings.ts';
import { KnownHosts } from './known-hosts.ts';
import { NeedsSystemSsh, type Plan } from './plan.ts';

/** The files may change while we wait for a host to start. */
const FRESH_MS = 500;

interface Reading {
  /** The files' times and sizes. */
  readonly version: string;
  readonly known: KnownHosts;
}

export class KnownHostsFiles {
  private readonly byPaths = new Map<string, { readonly at: number; readonly reading: Promise<Reading> }>();

  constructor(private readonly settings: LauncherSettings) {}

  async forPlan(plan: Plan): Promise<KnownHosts> {
    const known = new KnownHosts(await this.read(plan.knownHostsFiles));
    for (const argv of plan.knownHostsCommands) {
      const [program = ''] = argv;
      requirePlainNames({ name: plan.hostName, user: plan.user }, program);
      const lines = await askProgram(argv, environmentFor(program, this.settings.env)).catch(() => {
        throw new NeedsSystemSsh('a KnownHostsCommand that failed');
      });
      known.add('KnownHostsCommand', lines);
    }
    return known;
  }

  private async read(paths: readonly string[]): Promise<KnownHosts> {
    const key = paths.join('\0');
    let latest = this.byPaths.get(key);
    if (!latest || nodeClock.now() - latest.at > FRESH_MS) {
      latest = { at: nodeClock.now(), reading: this.readIfChanged(paths, latest?.reading) };
      this.byPaths.set(key, latest);
    }
    return (await latest.reading).known;
  }

  private async readIfChanged(paths: readonly string[], previous?: Promise<Reading>): Promise<Reading> {
    // After the previous reading, so that a dead mount holds only one of Node's threads.
    const earlier = await previous?.catch(() => undefined);
    const statuses = [];
    for (const path of paths) statuses.push(await this.settings.files.stat(toByteText(path)));
    const version = statuses.map((status) => status && `${status.mtimeMs}/${status.size}`).join();
    if (earlier?.version === version) return earlier;
    const known = new KnownHosts();
    try {
      for (const [index, path] of paths.entries())
        if (statuses[index])
          known.add(path, (await this.settings.files.readWhole(toByteText(path))).toString('latin1'));
    } catch (error) {
      throw new NeedsSystemSsh(messageOf(error));
    }
    return { version, known };
  }
}
