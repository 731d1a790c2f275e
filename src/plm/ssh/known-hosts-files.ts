// Reads known_hosts files once for all hosts, and again if they change while we wait for a host to start.

import { readFileSync, statSync } from 'node:fs';
import { messageOf } from '../../core/user-error.ts';
import { KnownHosts } from './known-hosts.ts';
import { NeedsSystemSsh } from './plan.ts';

export class KnownHostsFiles {
  private readonly byPaths = new Map<string, { version: string; known: KnownHosts }>();

  read(paths: readonly string[]): KnownHosts {
    try {
      const statuses = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
      const version = statuses.map((status) => status && `${status.mtimeMs}/${status.size}`).join();
      const key = paths.join('\0');
      const earlier = this.byPaths.get(key);
      if (earlier?.version === version) return earlier.known;
      const known = new KnownHosts();
      for (const path of paths.filter((_, index) => statuses[index]))
        known.add(path, readFileSync(path, 'latin1'));
      this.byPaths.set(key, { version, known });
      return known;
    } catch (error) {
      throw new NeedsSystemSsh(messageOf(error));
    }
  }
}
