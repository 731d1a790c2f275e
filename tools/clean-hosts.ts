// Has a daemon clean each of several hosts. Each stands alone, so a host that is down stops no other.

import { hostname } from 'node:os';
import type { Environment } from '../src/core/byte-text.ts';
import type { CleanRequest, CleanResult } from '../src/core/cleaning.ts';
import type { HostAddress } from '../src/core/host.ts';
import type { ByteStream } from '../src/core/io.ts';
import { nodeClock } from '../src/core/node-clock.ts';
import type { PlmParams } from '../src/core/params/plm.ts';
import { deadline } from '../src/core/timers.ts';
import { isPlainlyHere } from '../src/hnp/daemon-table.ts';
import { lazyLauncher } from '../src/orted/node-daemon.ts';
import { Link } from '../src/routed/link.ts';
import { CONTROL } from '../src/wire/frames.ts';
import { decodePacket, encodePacket } from '../src/wire/packet.ts';

const CLEAN_MS = 60_000;

export interface Cleaning {
  readonly payloadDir: string;
  readonly environment: Environment;
  readonly params: PlmParams;
  readonly request: CleanRequest;
  readonly cleanHere: () => Promise<CleanResult>;
}

const failure = (problem: string): CleanResult => ({
  files: 0,
  processes: 0,
  removed: [],
  spared: [],
  problems: [problem],
});

function askDaemon(stream: ByteStream, request: CleanRequest): Promise<CleanResult> {
  return new Promise((resolve) => {
    let result: CleanResult | undefined;
    const link = new Link(stream, nodeClock, {
      message(bytes) {
        const [, message] = decodePacket(bytes);
        if (message.type === 'host_cleaned') result = message.result;
      },
      closed: (reason) => resolve(result ?? failure(`not cleaned: ${reason}`)),
    });
    deadline(nodeClock, CLEAN_MS, () => link.close(`no answer in ${CLEAN_MS / 1000} s`));
    link.open();
    link.send(CONTROL, encodePacket(null, { type: 'clean_host', request }));
  });
}

export function cleanHosts(
  cleaning: Cleaning,
  hosts: readonly HostAddress[],
): { label: string; result: Promise<CleanResult> }[] {
  const launcher = lazyLauncher(cleaning.payloadDir, cleaning.environment, { plm: cleaning.params }, {});
  const cleanOne = (host: HostAddress): Promise<CleanResult> =>
    new Promise((resolve) => {
      if (isPlainlyHere(host, hostname())) return resolve(cleaning.cleanHere());
      launcher.launch(host, {
        started: (stream) => resolve(askDaemon(stream, cleaning.request)),
        isThisHost: () => resolve(cleaning.cleanHere()),
        failed: ({ reason }) => resolve(failure(`not cleaned: ${reason}`)),
        progress: () => {},
        notice: () => {},
      });
    });
  return hosts.map((host) => ({ label: `${host.name}: `, result: cleanOne(host) }));
}
