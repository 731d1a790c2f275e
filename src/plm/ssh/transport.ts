// Reaches hosts over ssh: with the built-in client where it can do all that is asked, else with the system's.

import { userInfo } from 'node:os';
import type { HostAddress } from '../../core/host.ts';
import type { HostTry } from '../host-try.ts';
import { findProgram, openChild } from '../child.ts';
import { LaunchFailure } from '../failure.ts';
import type { RemoteShell, Transport } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';
import { splitWords } from '../words.ts';
import { readDirectives } from './arguments.ts';
import { logIn } from './built-in.ts';
import type { Directive } from './config-file.ts';
import { resolveConfig, type HostConfig } from './config.ts';
import { Fallbacks, kindOfLogin } from './fallbacks.ts';
import { hostKeyAlgorithms, KnownByOtherType, objectionTo } from './host-key.ts';
import { Identities } from './identities.ts';
import { KnownHostsFiles } from './known-hosts-files.ts';
import { OtherLogins } from './other-logins.ts';
import { makePlan, NeedsSystemSsh, type Account, type Plan } from './plan.ts';
import { sshCommand, type SshProgram } from './system.ts';
import { areOwnAddresses, awaitAddresses, connect, isOwnName } from './tcp.ts';

function findAccount({ env }: LauncherSettings): Account {
  try {
    const { username, uid, homedir } = userInfo();
    return { name: username, uid, home: homedir };
  } catch {
    // Containers are often run under a uid that has no entry in the password database.
    const uid = process.getuid?.() ?? 0;
    return { name: env.USER ?? env.LOGNAME ?? String(uid), uid, home: env.HOME ?? '/' };
  }
}

export class SshTransport implements Transport {
  private readonly account: Account;
  private readonly args: readonly string[];
  private readonly directives: Promise<readonly Directive[]>;
  private readonly identities: Identities;
  private readonly knownHosts: KnownHostsFiles;
  private readonly otherLogins: OtherLogins;
  private readonly fallbacks: Fallbacks;
  private systemSsh?: Promise<string | undefined>;

  /** With `chosen`, the user asked for that ssh, and the built-in client is not used. */
  constructor(
    private readonly settings: LauncherSettings,
    private readonly chosen?: SshProgram,
  ) {
    this.account = findAccount(settings);
    this.args = [...(chosen?.args ?? []), ...splitWords(settings.params.plm_rsh_args, 'plm_rsh_args')];
    this.directives = readDirectives(this.args, this.account.home, settings.files);
    this.identities = new Identities(settings.files);
    this.knownHosts = new KnownHostsFiles(settings);
    this.otherLogins = new OtherLogins(this.account, settings);
    this.fallbacks = new Fallbacks(settings);
  }

  async open(host: HostAddress, hostTry: HostTry): Promise<RemoteShell | 'this-host'> {
    const { env, trace } = this.settings;
    const config = resolveConfig(await this.directives, host, this.account.name);
    hostTry.enter(`looking up ${config.hostName}`);
    try {
      if (this.chosen) throw new NeedsSystemSsh('plm_rsh_agent');
      const plan = makePlan(config, host.name, this.account, env);
      const addresses = await awaitAddresses(plan, hostTry);
      if (this.isOurLogin(config) && areOwnAddresses(addresses)) return 'this-host';
      return await this.openBuiltIn(plan, addresses, hostTry);
    } catch (error) {
      if (!(error instanceof NeedsSystemSsh)) throw error;
      trace.plm?.(1, `${host.name}: using the system's ssh because of ${error.message}`);
      return this.openSystem(host, config, error.message, hostTry);
    }
  }

  private isOurLogin({ options, user }: HostConfig): boolean {
    return user === this.account.name && (options.get('port')?.[0] ?? '22') === '22';
  }

  private async openBuiltIn(
    plan: Plan,
    addresses: readonly string[],
    hostTry: HostTry,
  ): Promise<RemoteShell> {
    const known = await this.knownHosts.forPlan(plan);
    if (plan.knownAs.some((name) => known.hasAuthorityFor(name)))
      throw new NeedsSystemSsh('host certificates');
    if (plan.agentSocket) hostTry.enter(`asking the ssh agent at ${plan.agentSocket} for its keys`);
    const identities = await this.identities.forPlan(plan);
    if (identities.length === 0) throw new NeedsSystemSsh('having no key that works without a passphrase');
    const isAuthorized = await this.otherLogins.isAnyAuthorizedHere(identities);
    const otherMethod = isAuthorized ? undefined : await this.otherLogins.likelyMethod(plan);
    if (otherMethod) throw new NeedsSystemSsh(`${otherMethod}, with none of our keys in authorized_keys`);
    const kind = kindOfLogin(plan, identities, isAuthorized);
    const mark = await this.fallbacks.find(kind);
    if (mark) throw new NeedsSystemSsh(`an earlier login like this one, noted in ${mark}`);
    const offered = hostKeyAlgorithms(plan, known);

    const login = { plan, identities, objectionTo: (key: Buffer) => objectionTo(key, plan, known) };
    const logInWith = async (algorithms: string[]): Promise<RemoteShell> => {
      if (algorithms.length === 0) throw new NeedsSystemSsh('the type of the host key');
      return logIn(
        await connect(addresses, plan, hostTry),
        { ...login, hostKeyAlgorithms: algorithms },
        hostTry,
      );
    };
    try {
      return await logInWith(offered).catch((error: unknown) => {
        if (error instanceof KnownByOtherType) return logInWith(error.algorithms);
        throw error;
      });
    } catch (error) {
      if (error instanceof NeedsSystemSsh) await this.fallbacks.remember(kind);
      throw error;
    }
  }

  private async openSystem(
    host: HostAddress,
    config: HostConfig,
    why: string,
    hostTry: HostTry,
  ): Promise<RemoteShell | 'this-host'> {
    const { env } = this.settings;
    // Behind a proxy, an address means what the proxy takes it to mean.
    const isProxied = ['proxyjump', 'proxycommand'].some((keyword) => config.options.has(keyword));
    const mayBeHere = !isProxied && !config.opaque && this.isOurLogin(config);
    if (mayBeHere && (await isOwnName(config.hostName))) return 'this-host';
    const path =
      this.chosen?.path ?? (await (this.systemSsh ??= findProgram('ssh', this.settings, ['/usr/bin'])));
    if (!path)
      throw new LaunchFailure('final', `OpenSSH's ssh is needed because of ${why}, and is not on PATH`);
    return openChild(sshCommand({ path, args: this.args }, host, config, env), this.settings.trace, hostTry);
  }
}
