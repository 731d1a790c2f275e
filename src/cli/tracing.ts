// Where trace lines go. It is loaded only when tracing is on, since winston takes as long to load as Node.

import { writeFileSync } from 'node:fs';
import { Writable } from 'node:stream';
import winston from 'winston';
import { toByteText } from '../core/byte-text.ts';
import { TraceGate } from '../core/trace.ts';
import type { TraceLine } from '../hnp/run-protocol.ts';
import { checkWritable, type FileWriter } from '../iof/present/file-writer.ts';
import type { JobInvocation } from './options/parse.ts';
import type { Screen } from './terminal/screen.ts';
import { Timeline } from './timeline.ts';

export interface Tracer {
  log(line: TraceLine): void;
  close(): Promise<void>;
}

export function createTracer(
  { daemonFiles, traceFile }: JobInvocation['tracing'],
  screen: Screen,
  files: FileWriter,
): Tracer {
  const timeline = new Timeline();
  const gate = new TraceGate();
  const tellOfLoss = (text: string): void => screen.print('stderr', `mpirun: ${text}\n`);
  if (traceFile) checkWritable(toByteText(traceFile), (path) => writeFileSync(path, ''));

  function write({ host, topic, prefix, text }: TraceLine, _: string, done: () => void): void {
    const label = topic === 'daemons' ? '' : `${topic}: `;
    const lines = text.replace(/^/gm, () => prefix + label);
    if (daemonFiles)
      files.write(toByteText(`orted-${encodeURIComponent(host)}.log`), Buffer.from(`${lines}\n`));
    else screen.print('stderr', `${lines}\n`);
    done();
  }
  const logger = winston.createLogger({
    level: 'debug',
    format: winston.format((info) => info)(),
    transports: new winston.transports.Stream({ stream: new Writable({ objectMode: true, write }) }),
  });

  return {
    log(line) {
      if (line.topic === 'timeline') return timeline.enter(line.host, line.text);
      const backlog = daemonFiles ? files.backlog : screen.sinks.stderr.backlog;
      if (logger.writable && gate.admits(backlog, tellOfLoss)) logger.debug({ ...line, message: line.text });
    },
    async close() {
      await new Promise((resolve) => logger.on('finish', resolve).end());
      gate.flush(tellOfLoss);
      if (traceFile) files.write(toByteText(traceFile), Buffer.from(timeline.toJson()));
    },
  };
}
