// Two exchanges that ssh2 always makes, that a launch does not need, and that it has no option for.
// This is the only use of ssh2's internals; test/plm/ssh.slow.test.js reads sshd's log to see that it holds.

import type { Client, ParsedKey } from 'ssh2';

interface Protocol {
  authPK: (user: string, key: ParsedKey, algorithm?: string, sign?: unknown) => void;
  readonly _handlers: {
    USERAUTH_PK_OK: (protocol: Protocol) => void;
    GLOBAL_REQUEST: (protocol: Protocol, name: string, wantsReply: boolean) => void;
  };
  requestFailure: () => void;
  ping: () => void;
}

function isAsExpected(protocol: Partial<Protocol> | undefined): protocol is Protocol {
  const { authPK, requestFailure, ping, _handlers: handlers } = protocol ?? {};
  const used = [authPK, requestFailure, ping, handlers?.USERAUTH_PK_OK, handlers?.GLOBAL_REQUEST];
  return used.every((member) => typeof member === 'function');
}

/** Call after `connect`. */
export function takeShortcuts(client: Client, isCheapToSignWith: (key: ParsedKey) => boolean): void {
  const { _protocol: protocol } = client as unknown as { _protocol?: Protocol };
  // With another ssh2, the login is only slower.
  if (!isAsExpected(protocol)) return;

  // RFC 4252 lets a client sign at once, without first asking whether the key would do.
  const request = protocol.authPK.bind(protocol);
  protocol.authPK = (user, key, algorithm, sign) => {
    if (sign === undefined && isCheapToSignWith(key)) protocol._handlers.USERAUTH_PK_OK(protocol);
    else request(user, key, algorithm, sign);
  };

  // sshd announces its other host keys, and ssh2 would have it sign with each. We record no keys.
  protocol._handlers.GLOBAL_REQUEST = (_protocol, name, wantsReply) => {
    if (wantsReply) protocol.requestFailure();
    // sshd still has Nagle's algorithm on, and would hold its next packet for the 40 ms of our delayed ACK.
    else if (name === 'hostkeys-00@openssh.com') protocol.ping();
  };
}
