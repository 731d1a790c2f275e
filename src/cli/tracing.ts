// Where trace lines go.

import { writeFileSync } from 'node:fs';
import { toByteText } from '../core/byte-text.ts';
import { TraceGate } from '../core/trace.ts';
import type { TraceLine } from '../hnp/client-protocol.ts';
import { checkWritable, type FileWriter } from '../iof/present/file-writer.ts';
import type { JobInvocation } from './options/parse.ts';
import type { Screen } from './terminal/screen.ts';
import { Timeline } from './timeline.ts';

export interface Tracer {
  log(line: TraceLine): void;
  close(): void;
}

export function createTracer(
  { daemonFiles, traceFile }: JobInvocation['tracing'],
  screen: Screen,
  files: FileWriter,
): Tracer {
  const timeline = new Timeline();
  let isClosed = false;
  const gate = new TraceGate();
  const tellOfLoss = (text: string): void => screen.print('stderr', `mpirun: ${text}\n`);
  if (traceFile) checkWritable(toByteText(traceFile), (path) => writeFileSync(path, ''));

  function write({ host, topic, prefix, text }: TraceLine): void {
    const label = topic === 'daemons' ? '' : `${topic}: `;
    const lines = text.replace(/^/gm, () => prefix + label);
    if (daemonFiles)
      files.write(toByteText(`orted-${encodeURIComponent(host)}.log`), Buffer.from(`${lines}\n`));
    else screen.print('stderr', `${lines}\n`);
  }

  return {
    log(line) {
      if (line.topic === 'timeline') return timeline.enter(line.host, line.text);
      const backlog = daemonFiles ? files.backlog : screen.sinks.stderr.backlog;
      if (!isClosed && gate.admits(backlog, tellOfLoss)) write(line);
    },
    close() {
      isClosed = true;
      gate.flush(tellOfLoss);
      if (traceFile) files.write(toByteText(traceFile), Buffer.from(timeline.toJson()));
    },
  };
}
