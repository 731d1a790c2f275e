// Finds the core that a crashed rank has dumped, and reads its backtrace.

import { hostname } from 'node:os';
import { posix } from 'node:path';
import { readable, type ByteText } from '../core/byte-text.ts';
import { Files } from '../core/files.ts';
import type { CoreDump } from '../core/proc-status.ts';
import { framesOf, runGdb } from './debuggers.ts';
import { readProcFile } from './processes.ts';

const GDB_MS = 4000;
const MOST_FRAMES = 12;
/** A wrapper may go on for a moment after its program has crashed. */
const FRESH_MS = 5000;
// eslint-disable-next-line no-control-regex
const ELF_CORE = /^\x7fELF[^]{12}\x04\0/;

export interface Crash {
  /** Absent where a wrapper passed on the status, so that the pid and whether there is a core are unknown. */
  readonly pid?: number;
  readonly cwd: ByteText;
}

/** The kernel's `%` fields that we know are filled in, and the others match anything. */
function namesFor(pattern: string, { pid }: Crash): RegExp {
  const escape = (text: string): string => text.replace(/\W/g, '\\$&');
  const known: Record<string, string> = {
    '%p': pid ? `${pid}` : '\\d+',
    '%h': escape(hostname()),
    '%%': '%',
  };
  const addsPid = !pattern.includes('%p') && readProcFile('sys/kernel/core_uses_pid').trim() !== '0';
  const pieces = `${pattern}${addsPid ? '.%p' : ''}`.split(/(%.)/);
  return new RegExp(
    `^${pieces.map((piece) => (piece.startsWith('%') ? (known[piece] ?? '.*') : escape(piece))).join('')}$`,
  );
}

async function findCoreFile(pattern: string, crash: Crash): Promise<ByteText | undefined> {
  const files = new Files();
  const since = Date.now() - FRESH_MS;
  const folder = posix.resolve(crash.cwd, posix.dirname(pattern));
  const wanted = namesFor(posix.basename(pattern), crash);
  const names = await files.list(folder).catch(() => []);
  for (const path of names.filter((name) => wanted.test(name)).map((name): ByteText => `${folder}/${name}`)) {
    const stats = await files.stat(path);
    if (!stats?.isFile() || stats.mtimeMs < since || stats.uid !== process.geteuid?.()) continue;
    const head = await files.readHead(path, 18);
    if (ELF_CORE.test(head.toString('latin1'))) return path;
  }
  return undefined;
}

async function backtraceOf(core: string): Promise<string | undefined> {
  const { stdout: mappings } = await runGdb(['-c', core], 'info proc mappings', GDB_MS);
  const program = /^\s*0x\S+\s+0x\S+\s+0x\S+\s+0x\S+\s+(\/.*)$/m.exec(mappings)?.[1];
  if (!program) return undefined;
  return (
    framesOf((await runGdb([program, '-c', core], `backtrace ${MOST_FRAMES}`, GDB_MS)).stdout) || undefined
  );
}

export async function findCoreDump(
  crash: Crash,
  pattern = readProcFile('sys/kernel/core_pattern').trim(),
): Promise<Omit<CoreDump, 'proc'> | undefined> {
  if (/^[|@]/.test(pattern)) {
    const handler = posix.basename(pattern.slice(1).split(' ')[0] ?? '');
    const advice = handler === 'systemd-coredump' ? `; \`coredumpctl debug ${crash.pid}\` opens it` : '';
    return crash.pid ? { place: `into ${handler}${advice}` } : undefined;
  }
  const path = await findCoreFile(pattern, crash);
  if (path) return { place: `to ${readable(path)}`, backtrace: await backtraceOf(readable(path)) };
  return crash.pid ? { place: `to "${pattern}", in the directory that it was in` } : undefined;
}
