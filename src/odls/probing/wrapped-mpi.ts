// Finds the MPI libraries that a command will load, also behind shell scripts, helpers such as numactl, and Python.
// It reads every script on the way, and gives up at the first sign that one may choose a library or a transport.

import { basename, resolve } from 'node:path';
import { readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import type { Files } from '../../core/files.ts';
import { searchProgram } from '../../core/path-search.ts';
import type { Executable } from '../host-services.ts';
import { linkedMpi } from './linked-mpi.ts';
import { mpi4pyLibraries } from './mpi4py.ts';

const SHELL = /^(ba|da|k|z)?sh$/;
const PYTHON = /^python[\d.]*t?$/;
/** These run the rest of their arguments, with the libraries and the settings that they were given. */
const HELPER = /^(env|nice|ionice|nohup|numactl|taskset|chrt|setarch|prlimit|stdbuf|time|timeout)$/;

const NAMES_SETTING = /\b(OMPI_MCA|OPAL|UCX|FI|PSM[23]?|LD|MPI4PY)_|mca-params|ucx\.conf/;
/** In a shell script: other places to look for programs and settings, other scripts' text, or another machine. */
const CHANGES_SURROUNDINGS =
  /\b(PATH|HOME|PYTHONPATH|PYTHONHOME)\+?=|(^|[\s;&|(])\.\s|\b(source|eval|xargs|module|ml|spack|\w*conda|\w*mamba|pixi|uv|poetry|singularity|apptainer|docker|podman\S*|shifter|enroot|ch-run|chroot|ssh|sudo|srun)\b|\b(export|env|declare) +["']?[$`]/m;
/** These name no file, so they are not worth a search. */
const SHELL_WORDS = new Set(
  'if then elif else fi for while do done case esac in exec exit export set unset cd echo printf test local shift trap ulimit umask wait'.split(
    ' ',
  ),
);

/** A command beyond these is left to start at its own pace. */
const MOST_WORDS = 40;
const MOST_SCRIPT_BYTES = 256 * 1024;

/** The words that might name a program or a script. Comments, options, variables and assignments do not. */
function wordsOf(script: ByteText): ByteText[] {
  return script
    .split(/[\s;|&()`"'<>]+/)
    .filter((word) => /^[A-Za-z_./][\w./+-]*$/.test(word) && !SHELL_WORDS.has(word));
}

class Search {
  readonly libraries = new Set<ByteText>();
  private readonly words = new Set<ByteText>();

  constructor(
    private readonly cwd: ByteText,
    private readonly env: Environment,
    private readonly files: Files,
  ) {}

  /** Returns whether the program runs what its arguments name. */
  async visitProgram(path: ByteText, mayBeScript = true): Promise<boolean> {
    const { env, files } = this;
    const name = basename(path);
    if (PYTHON.test(name))
      for (const library of await mpi4pyLibraries(path, env, files)) this.libraries.add(library);
    if (PYTHON.test(name) || SHELL.test(name) || HELPER.test(name)) return true;
    const linked = await linkedMpi(path, env, files);
    if (linked) this.libraries.add(linked);
    return !linked && mayBeScript && this.visitScript(path);
  }

  /** As a shell would read it. */
  async visitText(text: ByteText, origin: ByteText): Promise<void> {
    const commands = text.replace(/(^|\s)#(?!!).*/g, '').replace(/^#!/, '');
    refuseIf(NAMES_SETTING.exec(commands) ?? CHANGES_SURROUNDINGS.exec(commands), origin);
    for (const word of wordsOf(commands)) await this.visitWord(word);
  }

  private async visitWord(word: ByteText): Promise<void> {
    const { words, cwd, env, files } = this;
    if (words.has(word)) return;
    if (words.add(word).size > MOST_WORDS) throw new Error('its scripts are too long to follow');
    const { path } = await searchProgram(word, ['.', ...(env.PATH?.split(':') ?? [])], cwd, files);
    if (path) await this.visitProgram(path);
    else if (/\.(py|sh|bash)$/.test(word)) await this.visitScript(resolve(cwd, word));
  }

  /** Returns whether it is a script. */
  private async visitScript(path: ByteText): Promise<boolean> {
    const { size = 0 } = (await this.files.stat(path)) ?? {};
    const read = async (length: number): Promise<ByteText> =>
      (await this.files.readHead(path, length)).toString('latin1');
    if (size === 0 || (await read(64)).includes('\0')) return false;
    if (size > MOST_SCRIPT_BYTES) throw new Error(`${readable(path)} is too long to follow`);
    const text = await read(size);
    const interpreter = /^#!(.*)/.exec(text)?.[1];
    const names = wordsOf(interpreter ?? (path.endsWith('.py') ? 'python' : 'sh')).map((word) =>
      basename(word),
    );
    if (names.some((name) => SHELL.test(name))) await this.visitText(text, path);
    else if (names.some((name) => PYTHON.test(name))) await this.visitPython(text, interpreter ?? '', path);
    else throw new Error(`${readable(path)} is neither a shell script nor Python`);
    return true;
  }

  private async visitPython(text: ByteText, interpreter: ByteText, path: ByteText): Promise<void> {
    refuseIf(NAMES_SETTING.exec(text), path);
    await this.visitText(interpreter, path);
  }
}

function refuseIf(sign: RegExpExecArray | null, origin: ByteText): void {
  if (sign) throw new Error(`${readable(origin)} has "${readable(sign[0].trim())}"`);
}

/** Their real paths. Throws, with the reason, if the command may choose another library or transport. */
export async function librariesBehind(
  { path, argv, cwd, interpreter }: Executable,
  env: Environment,
  files: Files,
): Promise<ByteText[]> {
  const search = new Search(cwd, env, files);
  if (await search.visitProgram(path, interpreter !== undefined))
    await search.visitText(argv.slice(1).join(' '), 'the command');
  return [...search.libraries];
}
