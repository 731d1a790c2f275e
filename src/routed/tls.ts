// TLS 1.3 with a pre-shared key, for a link that ssh does not carry. The key proves each end to the other, and
// there are no certificates. The daemon is the client, and names its host as the key's identity.

import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import type { SecureContextOptions, Server, TLSSocket } from 'node:tls';
import { randomHex } from '../core/random.ts';

const KEY_BYTES = 32;
/**
 * With no authority to trust, a peer that offers a certificate in place of the key is refused. Left to choose a
 * curve, OpenSSL spends a millisecond more at each end.
 */
const SETTINGS: SecureContextOptions = {
  minVersion: 'TLSv1.3',
  ciphers: 'TLS_AES_128_GCM_SHA256',
  ecdhCurve: 'X25519',
  ca: [],
};

export const newKey = (): string => randomHex(KEY_BYTES);

/** `accepted` gets only those who have the key. The server need not listen: it also takes streams as `connection` events. */
export async function createTlsServer(
  key: string,
  accepted: (socket: TLSSocket, host: string) => void,
): Promise<Server> {
  const { createServer } = await import('node:tls');
  const hosts = new WeakMap<TLSSocket, string>();
  const pskCallback = (socket: TLSSocket, host: string): Buffer => {
    hosts.set(socket, host);
    return Buffer.from(key, 'hex');
  };
  const server = createServer({ ...SETTINGS, noDelay: true, pskCallback }, (socket) => {
    socket.on('error', () => {});
    accepted(socket, hosts.get(socket) ?? '');
  });
  return server.on('tlsClientError', (_error, socket) => socket.destroy());
}

export async function connectTls(carrier: Duplex, key: string, host: string): Promise<TLSSocket> {
  const { connect } = await import('node:tls');
  const socket = connect({
    ...SETTINGS,
    socket: carrier,
    // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    rejectUnauthorized: true,
    pskCallback: () => ({ psk: Buffer.from(key, 'hex'), identity: host }),
    // It would look for a name in a certificate.
    checkServerIdentity: () => undefined,
  });
  await once(socket, 'secureConnect');
  return socket;
}
