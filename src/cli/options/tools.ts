// The tools that some ranks run under: --wrap, Intel MPI's -gtool, and the debugger of --debug-rank.

import { posix } from 'node:path';
import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import type { Rank } from '../../core/ids.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import { integer, parseValue } from '../../core/params/param.ts';
import { countOf, parseRanges, span, valuesOf as ranksIn } from '../../core/ranges.ts';
import { UserError, within } from '../../core/user-error.ts';
import { splitWords } from '../../core/words.ts';
import type { Tool } from '../../core/world.ts';
import { eachLine, userFile } from '../../rmaps/lines.ts';
import type { Context } from './context.ts';
import { splitPair, valueOf, valuesOf } from './scan.ts';

const MOST_NUMBERED_RANKS = 4096;

/** gdb stops whenever any process of a script ends, and Ctrl-C stops each of them. This goes on to the program. */
const GO_ON = `
def go_on():
    while any(each.pid for each in gdb.inferiors()):
        newest = max((each for each in gdb.inferiors() if each.pid), key=lambda each: each.num)
        if not gdb.selected_thread():
            newest.threads()[0].switch()
        elif newest == gdb.selected_inferior() or gdb.parse_and_eval("$_siginfo.si_signo") != 2:
            # gdb is about to select the thread that it had before this hook.
            return gdb.post_event(gdb.selected_thread().switch)
        gdb.execute("continue")
gdb.execute("define hook-stop\\npython go_on()\\nend")`;

/** gdb cannot load a script, so it runs the interpreter and follows every process that this starts. */
const GDB = `case $(head -c 2 "$(command -v "$1")" 2>/dev/null) in
'#!') exec gdb -q -ex 'set breakpoint pending on' -ex 'set detach-on-fork off' -ex 'set schedule-multiple on' \\
  -ex 'set print inferior-events off' -ex 'set pagination off' -ex 'python pass${GO_ON}' --args /usr/bin/env "$@" ;;
*) exec gdb -q --args "$@" ;;
esac`;

function parseTool(list: ByteText, command: ByteText, form: string): Tool[] {
  const ranks = list === 'all' ? span(0, MAX_RANKS) : parseRanges(list);
  const argv = splitWords(command);
  if (!ranks || argv.length === 0) throw new UserError(form);
  if (!command.includes('%r')) return [{ ranks, argv }];
  if (countOf(ranks) > MOST_NUMBERED_RANKS)
    throw new UserError(`%r needs a list of up to ${MOST_NUMBERED_RANKS} ranks, such as 0-63`);
  return ranksIn(ranks).map((rank) => ({
    ranks: span(rank, 1),
    argv: argv.map((word) => word.replaceAll('%r', `${rank}`)),
  }));
}

/** `valgrind --quiet:0,3` */
function parseGtool(text: ByteText): Tool[] {
  const [, command = '', list = '', mode = 'exclusive', architecture] =
    /^(.*):\s*([\w,-]+)(?:=([\w,-]+))?(@\w+)?\s*$/s.exec(text) ?? [];
  if (mode !== 'exclusive' || architecture)
    throw new UserError(
      `${architecture ?? `=${mode}`} is not supported; name the ranks that are to run under the tool`,
    );
  return parseTool(list, command, `"${readable(text)}" is not like "valgrind --quiet:0,2-3"`);
}

function listedTools({ options, cwd }: Context): Tool[] {
  const tools = valuesOf(options, 'wrap').flatMap((pair) =>
    within('--wrap', () =>
      parseTool(...splitPair(pair), "give ranks and a command, as in --wrap 0,2-3 'valgrind -q'"),
    ),
  );
  const add = (list: ByteText): void => {
    for (const text of list.split(';')) if (text.trim()) tools.push(...parseGtool(text));
  };
  for (const list of valuesOf(options, 'gtool')) within('-gtool', () => add(list));
  for (const path of valuesOf(options, 'gtoolfile')) eachLine(userFile('-gtoolfile', cwd, path), add);
  return tools;
}

/** `program` is the first word of the rank's own command. */
function debuggerFor(rank: Rank, given: readonly ByteText[], program: ByteText): Tool {
  const ranks = span(rank, 1);
  const [name = 'gdb', ...args] = given;
  const isPython = /^(python|pypy)[\d.]*$/.test(posix.basename(program));
  if (name === 'gdb' && args.length === 0) return { ranks, argv: ['/bin/sh', '-c', GDB, 'sh'] };
  if (/^i?pdb$/.test(name))
    return { ranks, argv: [isPython ? program : 'python3', '-m', name, ...args], replacesProgram: isPython };
  return { ranks, argv: given, replacesProgram: isPython && /^(python|pypy)/.test(posix.basename(name)) };
}

export class Tools {
  readonly debugRank?: Rank;
  private readonly debugger: readonly ByteText[] = [];
  private readonly listed: Tool[];

  constructor(context: Context) {
    const rank = valueOf(context.options, 'debug-rank');
    const command = valueOf(context.options, 'debugger');
    this.listed = listedTools(context);
    const gdb = this.listed.find(({ argv, ranks }) => argv.join() === 'gdb' && countOf(ranks) === 1);
    if (rank === undefined && command !== undefined)
      throw new UserError('--debugger needs --debug-rank, to say which rank runs under it');
    if (rank !== undefined)
      this.debugRank = parseValue(integer(0, '', 0, MAX_RANKS), '--debug-rank', readable(rank));
    else if (gdb) this.debugRank = defined(gdb.ranks[0])[0];
    if (command !== undefined) this.debugger = within('--debugger', () => splitWords(command));
  }

  /** The first that names a rank is its tool. */
  forProgram(program: ByteText): Tool[] {
    const { debugRank, listed } = this;
    return debugRank === undefined ? listed : [debuggerFor(debugRank, this.debugger, program), ...listed];
  }
}
