// Whether ssh would probably log in by something other than a key. To try keys that sshd then refuses is a
// failed login to it, where ssh, which goes on to the other method, has none.

import { toByteText } from '../../core/byte-text.ts';
import type { LauncherSettings } from '../settings.ts';
import type { Identity } from './identities.ts';
import type { Account, Plan } from './plan.ts';

export class OtherLogins {
  private authorizedKeys?: Promise<string>;
  private hasTicket?: Promise<boolean>;

  constructor(
    private readonly account: Account,
    private readonly settings: LauncherSettings,
  ) {}

  /** A cluster's hosts mostly share the home directory, so a key that opens this host opens them. */
  async isAnyAuthorizedHere(identities: readonly Identity[]): Promise<boolean> {
    const path = toByteText(`${this.account.home}/.ssh/authorized_keys`);
    this.authorizedKeys ??= this.settings.files.readIfRegular(path).then(
      (bytes) => bytes.toString('latin1').replace(/^\s*#.*/gm, ''),
      () => '',
    );
    const text = await this.authorizedKeys;
    return identities.some(({ key }) => text.includes(key.getPublicSSH().toString('base64')));
  }

  /** The method that is configured and has what it needs. It completes "because of ...". */
  async likelyMethod({ otherMethods }: Plan): Promise<string | undefined> {
    if (otherMethods.includes('hostbased')) return 'HostbasedAuthentication';
    if (!otherMethods.includes('gssapi-with-mic')) return undefined;
    // Distributions turn GSSAPIAuthentication on for everyone, so only a ticket shows that it is used.
    this.hasTicket ??= this.findTicket();
    return (await this.hasTicket) ? 'a Kerberos ticket' : undefined;
  }

  private async findTicket(): Promise<boolean> {
    const { env, files } = this.settings;
    if (env.KRB5CCNAME) return true;
    return (await files.stat(toByteText(`/tmp/krb5cc_${this.account.uid}`)))?.uid === this.account.uid;
  }
}
