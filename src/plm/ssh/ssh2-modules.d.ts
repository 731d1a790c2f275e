// ssh2's index loads its server, HTTP agents and TLS. These are the parts that a client needs.

declare module 'ssh2/lib/client.js' {
  import { Client } from 'ssh2';
  export default Client;
}

declare module 'ssh2/lib/agent.js' {
  import { BaseAgent, OpenSSHAgent } from 'ssh2';
  const agents: { BaseAgent: typeof BaseAgent; OpenSSHAgent: typeof OpenSSHAgent };
  export default agents;
}

declare module 'ssh2/lib/protocol/keyParser.js' {
  import type { ParsedKey } from 'ssh2';
  const keyParser: { parseKey(data: Buffer): ParsedKey | Error | undefined };
  export default keyParser;
}

declare module 'ssh2/lib/protocol/constants.js' {
  const constants: { SUPPORTED_KEX: string[] };
  export default constants;
}
