// Where trace lines go. It is loaded only when tracing is on, since winston takes as long to load as Node.

import { writeFileSync } from 'node:fs';
import { Writable } from 'node:stream';
import winston from 'winston';
import { systemReason } from '../core/system-error.ts';
import { UserError } from '../core/user-error.ts';
import type { TraceLine } from '../hnp/run-protocol.ts';
import type { JobInvocation } from './options/parse.ts';
import { Timeline } from './timeline.ts';

export interface Tracer {
  log(line: TraceLine): void;
  close(): Promise<void>;
}

function writeTo(path: string, text: string, flag = 'w'): void {
  try {
    writeFileSync(path, text, { flag });
  } catch (error) {
    throw new UserError(`cannot write the trace file ${path}: ${systemReason(error)}`);
  }
}

export function createTracer(
  { daemonFiles, traceFile }: JobInvocation['tracing'],
  print: (text: string) => void,
): Tracer {
  const timeline = new Timeline();
  const begun = new Set<string>();
  // Now, so that a bad path does not come to light only after the job has run.
  if (traceFile) writeTo(traceFile, '');

  const write = ({ host, topic, prefix, text }: TraceLine): void => {
    const lines = text
      .split('\n')
      .map((line) => `${prefix}${topic === 'daemons' ? '' : `${topic}: `}${line}\n`)
      .join('');
    if (!daemonFiles) return print(lines);
    const path = `orted-${encodeURIComponent(host)}.log`;
    writeTo(path, lines, begun.has(path) ? 'a' : 'w');
    begun.add(path);
  };
  const stream = new Writable({
    objectMode: true,
    write: (line: TraceLine, _, done) => (write(line), done()),
  });
  const logger = winston.createLogger({
    level: 'debug',
    format: winston.format((info) => info)(),
    transports: new winston.transports.Stream({ stream }),
  });

  return {
    log(line) {
      if (line.topic === 'timeline') timeline.enter(line.host, line.text);
      else logger.debug({ ...line, message: line.text });
    },
    async close() {
      await new Promise((resolve) => logger.on('finish', resolve).end());
      if (traceFile) writeTo(traceFile, timeline.toJson());
    },
  };
}
