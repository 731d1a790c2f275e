// A DVM's log: its start and end, each job, each failed host, and the stack of any bug. It is kept in the user's
// state directory, so that it outlives a DVM that crashes.

import { appendFileSync, mkdirSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { isAbsolute, join } from 'node:path';
import winston from 'winston';
import { stackOf } from '../../core/scope.ts';

/** With the one older file that is kept, a log never takes more than twice this. */
const MOST_BYTES = 1024 * 1024;

export interface DvmLog {
  /** Undefined if the log cannot be written, which is no reason to refuse jobs. */
  readonly path?: string;
  write(level: 'error' | 'warn' | 'info', text: string): void;
  close(): Promise<void>;
}

const formatLine = (level: string, text: string): string =>
  `${new Date().toISOString()} ${level}: ${text.trimEnd()}`;

function createLogFile(name: string): string | undefined {
  const { XDG_STATE_HOME = '' } = process.env;
  try {
    const directory = join(
      isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : `${homedir()}/.local/state`,
      'orte-ts',
    );
    // Hosts may share a home.
    const path = join(directory, `dvm-${name}-on-${hostname()}.log`);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    appendFileSync(path, '', { mode: 0o600 });
    return path;
  } catch {
    return undefined;
  }
}

export function openDvmLog(name: string): DvmLog {
  const path = createLogFile(name);
  if (!path) return { write() {}, close: () => Promise.resolve() };
  const file = new winston.transports.File({
    filename: path,
    maxsize: MOST_BYTES,
    maxFiles: 2,
    tailable: true,
  });
  const logger = winston.createLogger({
    format: winston.format.printf(({ level, message }) => formatLine(level, String(message))),
    transports: file,
  });
  // A full disk costs the log, and not the DVM.
  logger.on('error', () => {});
  // The process exits at once after this, before winston would have written.
  process.on('uncaughtExceptionMonitor', (error) =>
    appendFileSync(path, `${formatLine('error', stackOf(error))}\n`),
  );
  return {
    path,
    write(level, text) {
      if (logger.writable) logger.log(level, text);
    },
    close: () =>
      new Promise((resolve) => {
        file.on('finish', resolve);
        logger.end();
      }),
  };
}
