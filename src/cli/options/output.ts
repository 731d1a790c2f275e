// The options for output: how it is shown, and where it is filed.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { parseRanges } from '../../core/ranges.ts';
import { UserError } from '../../core/user-error.ts';
import type { PresentOptions } from '../../iof/present/options.ts';
import { pathFrom } from '../../rmaps/lines.ts';
import type { Context } from './context.ts';
import { has, valueOf, valuesOf, type Given } from './scan.ts';

/** The words of Open MPI 5's --output and --display, with the value of each that has one. */
export function directivesOf(
  options: readonly Given[],
  name: 'output' | 'display',
  known: string,
): Map<string, ByteText> {
  const directives = new Map<string, ByteText>();
  for (const word of valuesOf(options, name).flatMap((list) => list.split(/[,:]/))) {
    const [, key = '', value] = defined(/^([^=]*)(?:=(.*))?$/s.exec(word));
    if (key === '') continue;
    // Open MPI takes any beginning of a word.
    const match = known
      .split(' ')
      .find(
        (choice) => choice.startsWith(key.toLowerCase()) && choice.endsWith('=') === (value !== undefined),
      );
    if (!match)
      throw new UserError(`--${name} takes ${known.replaceAll(' ', ', ')}; not "${readable(word)}"`);
    directives.set(match, value ?? '');
  }
  return directives;
}

function absolute(flag: string, cwd: ByteText, path: ByteText): ByteText {
  if (path === '') throw new UserError(`${flag} names no path`);
  return pathFrom(cwd, path);
}

function destinationsOf(
  { options, cwd }: Context,
  directives: Map<string, ByteText>,
): Pick<PresentOptions, 'files' | 'patterns'> {
  const given = valueOf(options, 'output-filename');
  const qualifiers = /(?::no(?:jobid|copy)(?:,no(?:jobid|copy))*)+$/i.exec(given ?? '')?.[0] ?? '';
  const directory = given?.slice(0, given.length - qualifiers.length) ?? directives.get('directory=');
  const prefix = directives.get('filename=');
  const stdout = valueOf(options, 'outfile-pattern');
  const stderr = valueOf(options, 'errfile-pattern');
  if ([directory, prefix, stdout ?? stderr].filter((path) => path !== undefined).length > 1)
    throw new UserError('output can be filed in only one way: by directory, by prefix or by pattern');
  const lacks = (word: string): boolean => !qualifiers.toLowerCase().includes(word) && !directives.has(word);
  const literal = (path: ByteText): ByteText => path.replaceAll('%', '%%');

  if (directory !== undefined)
    return {
      files: {
        directory: absolute('--output-filename', cwd, directory),
        jobId: lacks('nojobid'),
        copy: lacks('nocopy') && !has(options, 'detach'),
      },
    };
  if (prefix !== undefined) {
    const start = `${literal(absolute('--output file=', cwd, prefix))}.%j.%R`;
    return { patterns: { stdout: `${start}.out`, stderr: `${start}.err`, copy: lacks('nocopy') } };
  }
  if (stdout === undefined && stderr === undefined) return {};
  const from = (flag: string, path?: ByteText): ByteText | undefined =>
    path === undefined ? path : absolute(flag, literal(cwd), path);
  return {
    patterns: {
      stdout: from('-outfile-pattern', stdout),
      stderr: from('-errfile-pattern', stderr),
      copy: false,
    },
  };
}

export function buildOutput(context: Context): PresentOptions {
  const { options, settings } = context;
  const known =
    'tag tag-detailed tag-fullname timestamp rank raw merge-stderr-to-stdout json copy nocopy nojobid directory= filename=';
  const directives = directivesOf(options, 'output', known);
  const listed = valuesOf(options, 'output-ranks').join();
  const ranks = parseRanges(listed);
  if (has(options, 'output-ranks') && !ranks)
    throw new UserError(`--output-ranks must be a list of ranks like 0-3,8, not "${readable(listed)}"`);
  const tagPattern = valueOf(options, 'prepend-pattern');
  const unknown = tagPattern?.match(/%.?/gs)?.find((field) => !/%[rRgjht%]/.test(field));
  if (unknown)
    throw new UserError(`-prepend-pattern has no ${readable(unknown)}; it has %r, %h, %g, %t and %%`);
  const isTagged =
    settings.get('orte_tag_output') || [...directives.keys()].some((word) => word.startsWith('tag'));
  return {
    tag: has(options, 'l') || directives.has('rank') ? 'hydra' : isTagged ? 'ompi' : 'none',
    tagPattern,
    timestamp: settings.get('orte_timestamp_output') || directives.has('timestamp'),
    json: has(options, 'json') || directives.has('json'),
    mergeStderr:
      settings.get('iof_base_redirect_app_stderr_to_stdout') || directives.has('merge-stderr-to-stdout'),
    mergeRepeats: settings.get('orte_base_help_aggregate'),
    mayRestart: has(options, 'max-restarts'),
    ranks,
    ...destinationsOf(context, directives),
  };
}

/** Where the job's account is written. */
export function reportFilesOf({ options, cwd }: Context, { files }: PresentOptions): ByteText[] {
  const named = valueOf(options, 'report-file');
  return [
    ...(named === undefined ? [] : [absolute('--report-file', cwd, named)]),
    ...(files ? [`${files.directory}/report.json`] : []),
  ];
}
