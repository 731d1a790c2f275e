// The algorithms that the built-in client offers: the cheap and sound ones, as far as ssh_config allows.

import ssh2 from 'ssh2/lib/protocol/constants.js';
import { compilePatterns } from './patterns.ts';

const ML_KEM = 'mlkem768x25519-sha256';

/** Each is one that OpenSSH enables by default too. The first of a list costs the least, apart from ML-KEM. */
const OURS = {
  kexalgorithms: [
    // ssh2 has it from Node.js 24 on.
    ...ssh2.SUPPORTED_KEX.filter((name) => name === ML_KEM),
    // sshd does this one in OpenSSL's assembly, and the next in portable C that takes 3 ms longer.
    'ecdh-sha2-nistp256',
    'curve25519-sha256',
    'curve25519-sha256@libssh.org',
    'ecdh-sha2-nistp384',
    'ecdh-sha2-nistp521',
  ],
  ciphers: ['aes128-gcm@openssh.com', 'aes256-gcm@openssh.com', 'aes128-ctr', 'aes192-ctr', 'aes256-ctr'],
  macs: ['hmac-sha2-256-etm@openssh.com', 'hmac-sha2-512-etm@openssh.com', 'hmac-sha2-256', 'hmac-sha2-512'],
  hostkeyalgorithms: [
    'ssh-ed25519',
    'ecdsa-sha2-nistp256',
    'ecdsa-sha2-nistp384',
    'ecdsa-sha2-nistp521',
    'rsa-sha2-512',
    'rsa-sha2-256',
  ],
};

export type AlgorithmKeyword = keyof typeof OURS;

/** Ours that `configured` allows, in its order. Empty if the system's ssh would do better by it. */
export function chooseAlgorithms(keyword: AlgorithmKeyword, configured = '+'): string[] {
  const ours = OURS[keyword];
  if (configured.startsWith('+')) return ours;
  const patterns = configured.replace(/^[-^]/, '').split(',');
  const isListed = compilePatterns(patterns);
  if (configured.startsWith('-')) return ours.filter((name) => !isListed(name));
  const matching = patterns.map((pattern) => ours.filter(compilePatterns([pattern])));
  // Whoever puts a post-quantum exchange first means to get it. A list that goes on to plain Diffie-Hellman is
  // different: it is a system's policy, which names all that is allowed.
  const isPolicy = patterns.some((pattern) => pattern.startsWith('diffie-hellman-'));
  if (keyword === 'kexalgorithms' && matching[0]?.length === 0 && !isPolicy) return [];
  return [...new Set([...matching.flat(), ...(configured.startsWith('^') ? ours : [])])];
}

/** The type that known_hosts and key files give to a key that signs with `algorithm`. */
export function keyTypeOf(algorithm: string): string {
  return algorithm.startsWith('rsa-sha2-') ? 'ssh-rsa' : algorithm;
}
