// Judges the key that a host presents, never more leniently than OpenSSH does.

import { createHash } from 'node:crypto';
import { LaunchFailure } from '../failure.ts';
import { keyTypeOf } from './algorithms.ts';
import { isShortRsaKey } from './key-size.ts';
import type { KnownHosts } from './known-hosts.ts';
import { NeedsSystemSsh, type Plan } from './plan.ts';

/** The host is known by a key of another type than the one that we asked it for. */
export class KnownByOtherType extends Error {
  constructor(readonly algorithms: string[]) {
    super('the host is known by another type of key');
  }
}

/** One by which the host is known comes first. It throws, before any connection, if a key must be recorded. */
export function hostKeyAlgorithms(plan: Plan, known: KnownHosts): string[] {
  const allowed = plan.algorithms.hostkeyalgorithms;
  if (plan.otherKeys === 'accept') return allowed;
  const first = allowed.find((algorithm) =>
    plan.knownAs.some((name) => known.hasKeyOfType(name, keyTypeOf(algorithm))),
  );
  if (first) return [...new Set([first, ...allowed])];
  if (plan.otherKeys !== 'refuse') throw new NeedsSystemSsh('a new host key to record');
  return allowed;
}

/** Undefined if the key is good. */
export function objectionTo(blob: Buffer, plan: Plan, known: KnownHosts): Error | undefined {
  const key = blob.toString('base64');
  const type = blob.toString('latin1', 4, 4 + blob.readUInt32BE(0));
  const [name, nameWithoutPort] = plan.knownAs;
  const refuse = (problem: string, advice: string): Error => {
    const fingerprint = createHash('sha256').update(blob).digest('base64').replace(/=$/, '');
    const reason = `host key verification failed: ${problem}\nit presented ${type} SHA256:${fingerprint}`;
    return new LaunchFailure('final', reason, advice);
  };

  const revoked = plan.knownAs.map((each) => known.revocation(each, key)).find(Boolean);
  if (revoked) return refuse(`its host key is revoked at ${revoked.place}`, 'the host needs a new key');
  if (isShortRsaKey(blob, plan.minimumRsaBits)) return new NeedsSystemSsh('a short RSA host key');
  if (known.vouchesFor(name, key)) return undefined;

  let keys = known.keysOf(name);
  if (keys.length === 0 && nameWithoutPort !== undefined) {
    if (known.vouchesFor(nameWithoutPort, key)) return undefined;
    // The server on another port may well be another server, so this cannot show that a key has changed.
    keys = known.keysOf(nameWithoutPort).filter((other) => other.type !== type);
  }
  if (plan.otherKeys === 'accept') return undefined;
  if (plan.otherKeys === 'record-any') return new NeedsSystemSsh('a host key that is not in known_hosts');

  const old = keys.find((other) => other.type === type);
  if (old) {
    const advice = `if you know why it changed, remove the old key with: ssh-keygen -R '${name}' -f '${old.file}'`;
    return refuse(`its host key has changed, and is not the one at ${old.place}`, advice);
  }
  if (keys.length > 0) {
    const types = keys.map((other) => other.type);
    return new KnownByOtherType(
      plan.algorithms.hostkeyalgorithms.filter((each) => types.includes(keyTypeOf(each))),
    );
  }
  if (plan.otherKeys === 'record-new') return new NeedsSystemSsh('a new host key to record');
  const advice = 'log in once with ssh to check and record the key, or set StrictHostKeyChecking accept-new';
  return refuse(`${name} is not in ${plan.knownHostsFiles[0] ?? 'any known_hosts file'}`, advice);
}
