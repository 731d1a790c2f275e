// Decides whether the built-in client can do all that ssh_config asks for a host, and if so, how.
// Only options that are listed here are taken on; any other leaves the host to the system's ssh.

import type { Variables } from '../settings.ts';
import { chooseAlgorithms, type AlgorithmKeyword } from './algorithms.ts';
import type { HostConfig } from './config.ts';
import { compilePatterns } from './patterns.ts';

const wordSet = (words: string): Set<string> => new Set(words.trim().split(/\s+/));

/** About terminals, prompts, logs and forwarding, none of which a launch has, or methods that we fall back to. */
const WITHOUT_EFFECT = wordSet(`
  addkeystoagent batchmode casignaturealgorithms challengeresponseauthentication clearallforwardings
  compression controlmaster controlpersist dynamicforward enableescapecommandline enablesshkeysign escapechar
  exitonforwardfailure fingerprinthash forwardx11 forwardx11timeout forwardx11trusted gatewayports
  gssapiauthentication gssapikexalgorithms gssapitrustdns hashknownhosts hostbasedacceptedalgorithms
  hostbasedauthentication hostbasedkeytypes ignoreunknown ipqos kbdinteractiveauthentication localforward
  loglevel numberofpasswordprompts passwordauthentication protocol remotecommand remoteforward requesttty
  serveralivecountmax serveraliveinterval tcpkeepalive updatehostkeys useroaming visualhostkey warnweakcrypto
  xauthlocation`);

const ANY = /./;
const OFF = /^(no|false|none)$/i;
const ON = /^(yes|true)$/i;
const ON_OR_OFF = /^(yes|true|no|false)$/i;

/** The values that we can honour. */
const HONOURED: Readonly<Record<string, RegExp>> = {
  ...Object.fromEntries(
    [
      ...wordSet(`ciphers globalknownhostsfile hostkeyalgorithms hostkeyalias hostname identityagent identityfile
        kexalgorithms knownhostscommand macs pubkeyacceptedalgorithms pubkeyacceptedkeytypes sendenv user
        userknownhostsfile`),
    ].map((keyword) => [keyword, ANY]),
  ),
  ...Object.fromEntries(
    [
      ...wordSet(`canonicalizehostname checkhostip controlpath forwardagent gssapidelegatecredentials
        gssapikeyexchange permitlocalcommand proxycommand proxyjump verifyhostkeydns`),
    ].map((keyword) => [keyword, OFF]),
  ),
  addressfamily: /^(any|inet6?)$/,
  connectionattempts: /^[1-9]\d*$/,
  connecttimeout: /^(\d+s?|none)$/,
  identitiesonly: ON_OR_OFF,
  port: /^[1-9]\d{0,4}$/,
  preferredauthentications: /^publickey(,|$)/,
  pubkeyauthentication: ON,
  requiredrsasize: /^\d+$/,
  stricthostkeychecking: /^(yes|true|no|false|off|ask|accept-new)$/i,
};

const DEFAULT_IDENTITIES = ['rsa', 'ecdsa', 'ed25519'].map((type) => `~/.ssh/id_${type}`);
/** Distributions send these by default. Ranks get them from mpirun, so the login has no need of them. */
const LOCALE_VARIABLE = /^(LANG|LANGUAGE|LC_.*|XMODIFIERS|COLORTERM|NO_COLOR)$/;

export interface Account {
  readonly name: string;
  readonly uid: number;
  /** From the password database, where OpenSSH too takes it from. */
  readonly home: string;
}

export interface Plan {
  readonly hostName: string;
  readonly port: number;
  readonly user: string;
  readonly family: 0 | 4 | 6;
  readonly connectionAttempts: number;
  /** In seconds; 0 for none. */
  readonly connectTimeout: number;
  readonly algorithms: Readonly<Record<AlgorithmKeyword, string[]>>;
  readonly minimumRsaBits: number;
  /** The host's name in known_hosts, then the name that OpenSSH falls back to. */
  readonly knownAs: readonly [string, ...string[]];
  readonly knownHostsFiles: readonly string[];
  /** It prints more lines of known_hosts. There is one for each name in `knownAs`, or none. */
  readonly knownHostsCommands: readonly (readonly string[])[];
  /** What becomes of a key that known_hosts does not vouch for. To record one is left to the system's ssh. */
  readonly otherKeys: 'refuse' | 'record-new' | 'record-any' | 'accept';
  readonly identityFiles: readonly string[];
  readonly identitiesOnly: boolean;
  readonly signatureAlgorithms: readonly string[];
  readonly agentSocket: string | undefined;
  /** The ways to log in with no key and no prompt that are turned on. Only the system's ssh has them. */
  readonly otherMethods: readonly string[];
}

/** The built-in client cannot serve this host. The message completes "because of ...". */
export class NeedsSystemSsh extends Error {}

function checkSupported({ options, opaque }: HostConfig, env: Variables): void {
  if (opaque) throw new NeedsSystemSsh(opaque);
  for (const [keyword, [value = '']] of options) {
    const honoured = Object.hasOwn(HONOURED, keyword) && HONOURED[keyword]?.test(value);
    if (!honoured && !WITHOUT_EFFECT.has(keyword)) throw new NeedsSystemSsh(`the ssh option ${keyword}`);
  }
  const sent = options.get('sendenv')?.filter((pattern) => !LOCALE_VARIABLE.test(pattern)) ?? [];
  if (sent.length > 0 && Object.keys(env).some(compilePatterns(sent))) throw new NeedsSystemSsh('SendEnv');
}

function otherKeysPolicy(checking: string, userFiles: readonly string[]): Plan['otherKeys'] {
  if (/^accept-new$/i.test(checking)) return 'record-new';
  if (!/^(no|false|off)$/i.test(checking)) return 'refuse';
  return userFiles[0] === '/dev/null' ? 'accept' : 'record-any';
}

function otherMethodsOf({ options }: HostConfig): string[] {
  const preferred = options.get('preferredauthentications')?.[0]?.split(',');
  const switches = { hostbased: 'hostbasedauthentication', 'gssapi-with-mic': 'gssapiauthentication' };
  return Object.entries(switches)
    .filter(([, keyword]) => ON.test(options.get(keyword)?.[0] ?? ''))
    .map(([method]) => method)
    .filter((method) => preferred?.includes(method) ?? true);
}

export function makePlan(config: HostConfig, originalName: string, account: Account, env: Variables): Plan {
  checkSupported(config, env);
  const { options, hostName, user } = config;
  const first = (keyword: string): string | undefined => options.get(keyword)?.[0];
  const port = Number(first('port') ?? 22);
  const alias = first('hostkeyalias')?.toLowerCase();

  const tokens: Variables = {
    '~/': `${account.home}/`,
    '%%': '%',
    '%d': account.home,
    '%h': hostName,
    '%i': String(account.uid),
    '%k': alias ?? originalName,
    '%n': originalName,
    '%p': String(port),
    '%r': user,
    '%u': account.name,
  };
  const expand = (path: string, more: Variables = {}): string =>
    path.replace(/^~\/?|%.?|\$\{(.*?)\}/g, (token, variable?: string) => {
      const value = variable === undefined ? (more[token] ?? tokens[token]) : env[variable];
      if (value === undefined) throw new NeedsSystemSsh(`${token} in ${path}`);
      return value;
    });
  const paths = (keyword: string, defaults: readonly string[]): string[] =>
    (options.get(keyword) ?? defaults).filter((path) => path !== 'none').map((path) => expand(path));
  const choose = (keyword: AlgorithmKeyword, configured = first(keyword)): string[] => {
    const chosen = chooseAlgorithms(keyword, configured);
    if (chosen.length === 0) throw new NeedsSystemSsh(`the algorithms ${configured}`);
    return chosen;
  };

  const userFiles = paths('userknownhostsfile', ['~/.ssh/known_hosts', '~/.ssh/known_hosts2']);
  const globalFiles = paths('globalknownhostsfile', [
    '/etc/ssh/ssh_known_hosts',
    '/etc/ssh/ssh_known_hosts2',
  ]);
  const knownAs: Plan['knownAs'] =
    alias !== undefined || port === 22 ? [alias ?? hostName] : [`[${hostName}]:${port}`, hostName];
  const command = options.get('knownhostscommand') ?? ['none'];
  const isAsked = command[0] !== 'none';
  const agent = first('identityagent') ?? 'SSH_AUTH_SOCK';
  const agentVariable = /^(?:\$(?=\w+$)|(?=SSH_AUTH_SOCK$))(.*)/.exec(agent)?.[1];
  return {
    hostName,
    port,
    user,
    family: ({ inet: 4, inet6: 6 } as const)[first('addressfamily') as 'inet' | 'inet6'] ?? 0,
    connectionAttempts: Number(first('connectionattempts') ?? 1),
    connectTimeout: parseInt(first('connecttimeout') ?? '') || 0,
    algorithms: {
      kexalgorithms: choose('kexalgorithms'),
      ciphers: choose('ciphers'),
      macs: choose('macs'),
      hostkeyalgorithms: choose('hostkeyalgorithms'),
    },
    minimumRsaBits: Math.max(1024, Number(first('requiredrsasize') ?? 0)),
    knownAs,
    knownHostsCommands: isAsked
      ? knownAs.map((name) => command.map((word) => expand(word, { '%H': name })))
      : [],
    knownHostsFiles: [...userFiles, ...globalFiles],
    otherKeys: otherKeysPolicy(first('stricthostkeychecking') ?? 'ask', userFiles),
    identityFiles: paths('identityfile', DEFAULT_IDENTITIES),
    identitiesOnly: ON.test(first('identitiesonly') ?? ''),
    signatureAlgorithms: choose(
      'hostkeyalgorithms',
      first('pubkeyacceptedalgorithms') ?? first('pubkeyacceptedkeytypes') ?? '+',
    ),
    agentSocket: agentVariable ? env[agentVariable] : paths('identityagent', [])[0],
    otherMethods: otherMethodsOf(config),
  };
}
