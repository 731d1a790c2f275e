// The real host, as odls sees it.

import { readlinkSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { CHECK_LINKS } from '../core/world.ts';
import { readable, toByteText, type Environment } from '../core/byte-text.ts';
import type { HostFacts } from '../core/host-facts.ts';
import { findProgram } from './find-program.ts';
import { hasFabricDevices, probeHints } from './probe-hints.ts';
import { pidSpace } from './processes.ts';
import { temporaryRoot } from './session-files.ts';
import { ShepherdClient } from './shepherd-client.ts';
import type { Site } from './site.ts';
import { readTopology } from './topology.ts';

function readFacts(environment: Environment): HostFacts {
  const { bootId, pidNamespace } = pidSpace();
  const name = hostname();
  const [parent, , own] = environment.SSH_CONNECTION?.split(' ') ?? [];
  return {
    pid: process.pid,
    hostname: name,
    arch: process.arch,
    machineId: [bootId, pidNamespace, readlinkSync('/proc/self/ns/net'), name, process.getuid!()].join(' '),
    bootId,
    topology: readTopology(),
    hasFabricDevices: hasFabricDevices(),
    addresses: parent && own ? { own, parent } : undefined,
  };
}

/** `rootShepherd` gives the root shepherd's address, and may start it on first use. */
export function createNodeSite(
  payloadDir: string,
  environment: Environment,
  rootShepherd: () => Promise<string>,
): Site {
  const facts = readFacts(environment);
  return {
    facts,
    environment,
    findProgram(command, env) {
      const checker = [process.execPath, `${payloadDir}/check-links.mjs`].map(toByteText);
      return findProgram(command.argv[0] === CHECK_LINKS ? { ...command, argv: checker } : command, env);
    },
    probeHints,
    openShepherd(marker, tmpdir, processes, channels) {
      const tmpRoot = temporaryRoot(tmpdir && readable(tmpdir));
      return new ShepherdClient(
        { address: rootShepherd(), hostname: facts.hostname, tmpRoot, marker },
        processes,
        channels,
      );
    },
    findFreePort(done) {
      const server = createServer().listen(0, () => {
        const { port } = server.address() as AddressInfo;
        server.close(() => done(port));
      });
    },
    readStacks: (pids, done) =>
      void import('./stacks.ts').then(({ readStacks }) => readStacks(pids)).then(done),
  };
}
