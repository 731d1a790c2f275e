// Remembers for a day where the built-in client connected and then had to give way to the system's ssh. sshd counts
// each such connection against our address, and after three of them refuses every user of this host.

import { createHash } from 'node:crypto';
import { mkdir, utimes } from 'node:fs/promises';
import { toByteText } from '../../core/byte-text.ts';
import { obtain } from '../../core/keyed.ts';
import { FALLBACK_MS, FALLBACK_PREFIX, lastingCacheRoots } from '../bootstrap/cache-layout.ts';
import type { LauncherSettings } from '../settings.ts';
import type { Identity } from './identities.ts';
import type { Plan } from './plan.ts';

/**
 * Hosts whose names differ only in their numbers are taken to be set up alike. A new key, or one that has
 * since been authorized, earns a new try.
 */
export function kindOfLogin(plan: Plan, identities: readonly Identity[], isAuthorized: boolean): string {
  const keys = identities.map(({ key }) => key.getPublicSSH().toString('base64'));
  return [plan.hostName.replace(/\d+/g, '#'), plan.port, plan.user, isAuthorized, ...keys].join(' ');
}

const entryOf = (login: string): string =>
  FALLBACK_PREFIX + createHash('sha256').update(login).digest('hex').slice(0, 16);

export class Fallbacks {
  private readonly places = new Map<string, Promise<string | undefined>>();
  private readonly notes = new Map<string, Promise<string | undefined>>();

  constructor(private readonly settings: LauncherSettings) {}

  /** The directory that marks this kind of login as one for the system's ssh, if there is one. */
  find(login: string): Promise<string | undefined> {
    return this.notes.get(login) ?? obtain(this.places, login, () => this.search(entryOf(login)));
  }

  async remember(login: string): Promise<void> {
    await obtain(this.notes, login, () => this.write(entryOf(login)));
  }

  private get roots(): string[] {
    return lastingCacheRoots(this.settings.env, process.getuid?.() ?? 0);
  }

  /** Undefined unless it is a real directory of ours: another user may have taken a name in /var/tmp. */
  private async modifiedAt(path: string): Promise<number | undefined> {
    const status = await this.settings.files
      .use(toByteText(path), (calls, bytes) => calls.lstat(bytes))
      .catch(() => undefined);
    return status?.isDirectory() && status.uid === process.getuid?.() ? status.mtimeMs : undefined;
  }

  private async search(entry: string): Promise<string | undefined> {
    for (const root of this.roots) {
      const age = Date.now() - ((await this.modifiedAt(`${root}/${entry}`)) ?? 0);
      if (age < FALLBACK_MS && (await this.modifiedAt(root))) return `${root}/${entry}`;
    }
    return undefined;
  }

  private async write(entry: string): Promise<string | undefined> {
    for (const root of this.roots) {
      const path = `${root}/${entry}`;
      try {
        await this.settings.files.watch(toByteText(root), (bytes) =>
          mkdir(bytes, { recursive: true, mode: 0o700 }),
        );
        if (!(await this.modifiedAt(root))) continue;
        await mkdir(path, { recursive: true });
        await utimes(path, new Date(), new Date());
        return path;
      } catch {
        // The home directory may be read-only or full.
      }
    }
    return undefined;
  }
}
