// Reads options with commander. Launchers take one dash or two, have many names for an option and give
// some two values, none of which commander does, so the words are first respelled as `--name value`.

import { Command, Option } from 'commander';
import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { UserError } from '../../core/user-error.ts';
import { OPTION_GROUPS, UNSUPPORTED, type OptionName } from './table.ts';
import type { OptionSpec } from './option-spec.ts';

/** One use of an option. Two values are joined as `KEY=VALUE`. */
export interface Given {
  readonly name: OptionName;
  readonly spec: OptionSpec;
  /** As it was typed, which for an alias is not one of the spec's. */
  readonly flag: ByteText;
  readonly value: ByteText;
}

/** Options and a program, up to the next `:`. */
export interface Part {
  readonly options: readonly Given[];
  readonly argv: readonly ByteText[];
}

export type Spellings = ReadonlyMap<string, OptionSpec>;

const undashed = (flag: string): string => flag.replace(/^--?/, '');
export const firstFlagOf = ({ flags }: OptionSpec): string => defined(flags.split(' ', 1)[0]);
export const nameOf = (spec: OptionSpec): OptionName => undashed(firstFlagOf(spec)) as OptionName;
export const flagOf = ({ flag }: Given): string => readable(flag);
export const allOptions = (): OptionSpec[] => Object.values(OPTION_GROUPS).flat();

export function spellingsOf(specs: readonly OptionSpec[]): Spellings {
  const spellings = new Map<string, OptionSpec>();
  for (const spec of specs) for (const flag of spec.flags.split(' ')) spellings.set(undashed(flag), spec);
  return spellings;
}

/** The option at `words[at]` as commander reads it, and where the next one starts. */
export function respell(
  words: readonly string[],
  at: number,
  spellings: Spellings,
): [OptionSpec, string[], next: number] | undefined {
  const [, flag, spelling = '', attached] = /^(--?([^=]+))(?:=(.*))?$/s.exec(defined(words[at])) ?? [];
  // To Open MPI -s is --preload-binary, and to Intel MPI it is followed by the ranks that read stdin.
  const isStdin = spelling === 's' && /^(all|\d[\d,-]*)$/.test(words[at + 1] ?? '');
  const spec = spellings.get(isStdin ? 'stdin' : spelling);
  if (!spec) return undefined;
  if (!spec.takes && attached !== undefined) throw new UserError(`${flag} takes no value`);
  if (!spec.takes) return [spec, [`--${nameOf(spec)}`], at + 1];
  let next = at + 1;
  const values = [attached ?? words[next++]];
  if (spec.takes.includes(' ') && !values[0]?.includes('=')) values.push(words[next++]);
  if (values.includes(undefined)) throw new UserError(`${flag} must be followed by ${spec.takes}`);
  return [spec, [`--${nameOf(spec)}`, values.join('=')], next];
}

/** Declares an option, whose uses go to `record` in the order in which they were written. */
export function declare(command: Command, spec: OptionSpec, record: (given: Given) => void): Option {
  const name = nameOf(spec);
  const option = new Option(`--${name}${spec.takes ? ` <${spec.takes}>` : ''}`, spec.help);
  command
    .addOption(option)
    .on(`option:${name}`, (value?: string) =>
      record({ name, spec, flag: firstFlagOf(spec), value: value ?? '' }),
    );
  return option;
}

/** Commander's "Did you mean" for a misspelt word, or nothing. */
export function suggestion(
  word: string,
  choices: readonly string[],
  show = (choice: string): string => choice,
): string {
  const command = new Command()
    .helpOption(false)
    .exitOverride()
    .configureOutput({ outputError: () => {} });
  for (const choice of choices) command.addOption(new Option(`--${choice}`));
  try {
    command.parse([`--${word}`], { from: 'user' });
  } catch (error) {
    const similar = /\(Did you mean (?:one of )?(.*)\?\)$/.exec((error as Error).message)?.[1];
    if (similar) return `; did you mean ${similar.split(', ').map(undashed).map(show).join(' or ')}?`;
  }
  return '';
}

function unknownOption(word: string, spellings: Spellings): UserError {
  const flag = readable(word).replace(/=.*/s, '');
  const advice = UNSUPPORTED.find(([flags]) => flags.split(' ').map(undashed).includes(undashed(flag)))?.[1];
  if (advice) return new UserError(`${flag} is not supported; ${advice}`);
  const [, stem = '', digits] = /^(\D+)(\d+)$/.exec(undashed(flag)) ?? [];
  const asDeclared = (name: string): string =>
    defined(
      defined(spellings.get(name))
        .flags.split(' ')
        .find((own) => undashed(own) === name),
    );
  const hint = spellings.get(stem)?.takes
    ? `; did you mean ${asDeclared(stem)} ${digits}?`
    : suggestion(undashed(flag), [...spellings.keys()], asDeclared);
  return new UserError(`unknown option ${flag}${hint || '; mpirun --help lists them'}`);
}

export class Scanner {
  private readonly spellings = spellingsOf(allOptions());
  private readonly command = new Command().helpOption(false).passThroughOptions();
  /** Declaring only the options that are used keeps the other hundred off the start-up path. */
  private readonly declared = new Set<OptionSpec>();
  private latest?: Given;

  /** Reads the option at `words[at]`. An alias gives the options that it stands for. */
  private scanOption(words: readonly ByteText[], at: number): [Given[], next: number] {
    const found = respell(words, at, this.spellings);
    if (!found) throw unknownOption(defined(words[at]), this.spellings);
    const [spec, spelled, next] = found;
    if (!this.declared.has(spec)) declare(this.command, spec, (given) => (this.latest = given));
    this.declared.add(spec);
    this.command.parseOptions(spelled);
    const given = defined(this.latest);
    const meant = spec.means ? this.scanPart(spec.means(given.value), 0)[0].options : [given];
    const flag = defined(words[at]).replace(/=.*/s, '');
    return [meant.map((each) => ({ ...each, flag })), next];
  }

  /** Reads the part that starts at `words[start]`, and returns it with the index of its end. */
  private scanPart(words: readonly ByteText[], start: number): [Part, end: number] {
    const options: Given[] = [];
    let at = start;
    while (/^-./s.test(words[at] ?? '') && words[at] !== '--') {
      const [given, next] = this.scanOption(words, at);
      options.push(...given);
      at = next;
    }
    if (/^\xe2(\x80[\x90-\x95]|\x88\x92)/.test(words[at] ?? ''))
      throw new UserError(`${readable(defined(words[at]))} starts with a typographic dash; type it with "-"`);
    if (words[at] === '--') at++;
    const colon = words.indexOf(':', at);
    const end = colon < 0 ? words.length : colon;
    return [{ options, argv: words.slice(at, end) }, end];
  }

  /** Options end at the program, and a program's arguments at a lone `:`. */
  scan(words: readonly ByteText[]): Part[] {
    const parts: Part[] = [];
    for (let start = 0; start <= words.length;) {
      const [part, end] = this.scanPart(words, start);
      parts.push(part);
      start = end + 1;
    }
    return parts;
  }
}

export function valuesOf(options: readonly Given[], ...names: OptionName[]): ByteText[] {
  return options.flatMap(({ name, value }) => (names.includes(name) ? [value] : []));
}

/** The last use wins. An option with no value gives the empty text. */
export function valueOf(options: readonly Given[], name: OptionName): ByteText | undefined {
  return options.findLast((given) => given.name === name)?.value;
}

export function has(options: readonly Given[], ...names: OptionName[]): boolean {
  return options.some(({ name }) => names.includes(name));
}

/** Splits `KEY=VALUE`. */
export function splitPair(pair: ByteText): [key: ByteText, value: ByteText] {
  const equals = pair.indexOf('=');
  return [pair.slice(0, equals), pair.slice(equals + 1)];
}
