// The keys to log in with, from files and from the agent. Each is read and parsed once for all hosts.

import { createPrivateKey, sign, type KeyObject } from 'node:crypto';
import type { BaseAgent, ParsedKey, SignCallback, SigningRequestOptions } from 'ssh2';
import agents from 'ssh2/lib/agent.js';
import keyParser from 'ssh2/lib/protocol/keyParser.js';
import { toByteText } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { obtain } from '../../core/keyed.ts';
import { isShortRsaKey } from './key-size.ts';
import { NeedsSystemSsh, type Plan } from './plan.ts';

const ECDSA_HASHES: Readonly<Record<string, string>> = {
  'ecdsa-sha2-nistp256': 'sha256',
  'ecdsa-sha2-nistp384': 'sha384',
  'ecdsa-sha2-nistp521': 'sha512',
};

/** The one that ssh2 picks. It would fall back to SHA-1 for an old server, which OpenSSH no longer does. */
const RSA_SIGNATURE = 'rsa-sha2-256';

export interface Identity {
  readonly key: ParsedKey;
  /** The agent may ask its owner before each signature. */
  readonly inAgent?: true;
  /** Absent for a key that we know only the public half of, as with one behind a passphrase. */
  readonly sign?: (data: Buffer, options: SigningRequestOptions, done: SignCallback) => void;
}

async function readKey(path: string, files: Files): Promise<ParsedKey | undefined> {
  try {
    const key = keyParser.parseKey(await files.readWhole(toByteText(path)));
    return key instanceof Error ? undefined : key;
  } catch {
    // As for OpenSSH, a key that cannot be read is one that is not there.
    return undefined;
  }
}

async function fromFile(path: string, files: Files): Promise<Identity[]> {
  if (await files.stat(toByteText(`${path}-cert.pub`)))
    throw new NeedsSystemSsh(`the certificate ${path}-cert.pub`);
  const key = (await readKey(path, files)) ?? (await readKey(`${path}.pub`, files));
  if (!key?.isPrivateKey()) return key ? [{ key }] : [];
  const { uid, mode = 0 } = (await files.stat(toByteText(path))) ?? {};
  // OpenSSH will not use a key that others can read, and says so.
  if (uid === process.getuid?.() && mode & 0o077) return [{ key }];
  let secret: KeyObject | undefined;
  const signWithFile: Identity['sign'] = (data, { hash }, done) => {
    secret ??= createPrivateKey(key.getPrivatePEM());
    done(null, sign(hash ?? ECDSA_HASHES[key.type], data, secret));
  };
  return [{ key, sign: signWithFile }];
}

/** An agent that cannot be reached has no keys. */
function fromAgent(socket: string): Promise<Identity[]> {
  const agent = new agents.OpenSSHAgent(socket);
  const toIdentity = (key: ParsedKey): Identity => ({
    key,
    inAgent: true,
    sign: (data, options, done) => agent.sign(key, data, options, done),
  });
  return new Promise((resolve) =>
    agent.getIdentities((_error, keys = []) => resolve((keys as ParsedKey[]).map(toIdentity))),
  );
}

const sameKey = (one: Identity, other: Identity): boolean =>
  one.key.getPublicSSH().equals(other.key.getPublicSSH());

export class Identities {
  private readonly inFile = new Map<string, Promise<Identity[]>>();
  private readonly inAgent = new Map<string, Promise<Identity[]>>();

  constructor(private readonly files: Files) {}

  /** In OpenSSH's order: the agent's keys that are configured, its others, then the remaining files. */
  async forPlan(plan: Plan): Promise<Identity[]> {
    const readings = plan.identityFiles.map((path) =>
      obtain(this.inFile, path, () => fromFile(path, this.files)),
    );
    const files = (await Promise.all(readings)).flat();
    const agent = plan.agentSocket;
    const held = agent ? await obtain(this.inAgent, agent, () => fromAgent(agent)) : [];
    const candidates = [
      // To sign with the file spares a trip to the agent.
      ...files.flatMap((file) =>
        held.filter((key) => sameKey(key, file)).map((key) => (file.sign ? file : key)),
      ),
      ...(plan.identitiesOnly ? [] : held),
      ...files.filter((file) => file.sign),
    ];
    return candidates.filter(
      (identity, index) =>
        candidates.findIndex((other) => sameKey(identity, other)) === index &&
        plan.signatureAlgorithms.includes(identity.key.type.replace('ssh-rsa', RSA_SIGNATURE)) &&
        !isShortRsaKey(identity.key.getPublicSSH(), plan.minimumRsaBits),
    );
  }
}

/** ssh2 parses a private key anew for each signature, unless an agent does the signing. */
export function asAgent(identities: readonly Identity[]): BaseAgent<ParsedKey> {
  return Object.assign(Object.create(agents.BaseAgent.prototype) as BaseAgent<ParsedKey>, {
    getIdentities: (done: (error: null, keys: ParsedKey[]) => void) =>
      done(
        null,
        identities.map(({ key }) => key),
      ),
    sign: (key: ParsedKey, data: Buffer, options: SigningRequestOptions, done: SignCallback) =>
      (options.hash as string) === 'sha1'
        ? done(new Error('SHA-1 is not accepted'))
        : identities.find((identity) => identity.key === key)?.sign?.(data, options, done),
  });
}
