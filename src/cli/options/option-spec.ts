// The kinds of entry in the option tables.

import type { ParamName } from '../../core/params/index.ts';

export interface OptionSpec {
  /** Its spellings, each of which takes one dash or two. The first, less its dashes, is its name. */
  readonly flags: string;
  /** A word for each value that follows. `KEY VALUE` may also come as the one word `KEY=VALUE`. */
  readonly takes?: string;
  /** The MCA parameter that it sets, and for an option with no value of its own, to what (default 1). */
  readonly sets?: readonly [name: ParamName, value?: string];
  /** The words of the options that it stands for. */
  readonly means?: (value: string) => string[];
  /** It has no effect, and its help is given as a warning. */
  readonly warns?: true;
  readonly help: string;
}

type Spec<Flags> = OptionSpec & { readonly flags: Flags };

export function option<const Flags extends string>(
  flags: Flags,
  takes: string,
  help: string,
  ...sets: [] | [name: ParamName, value?: string]
): Spec<Flags> {
  return {
    flags,
    help,
    takes: takes || undefined,
    sets: sets.length > 0 ? (sets as [ParamName]) : undefined,
  };
}

/** In `meaning`, `{}` stands for the value. */
export function alias<const Flags extends string>(flags: Flags, takes: string, meaning: string): Spec<Flags> {
  const means = (value: string): string[] =>
    meaning.split(' ').map((word) => word.replace('{}', () => value));
  return { ...option(flags, takes, `As ${meaning.replace('{}', takes)}.`), means };
}

export function ignored<const Flags extends string>(
  flags: Flags,
  takes: string,
  advice: string,
): Spec<Flags> {
  return { ...option(flags, takes, advice), warns: true };
}
