// An MCA parameter is declared once. Its validation, `--help mca` and the docs all follow from that.

import { UserError } from '../user-error.ts';

export interface Param<Value> {
  readonly default: Value;
  /** One sentence. */
  readonly help: string;
  /** What a valid value looks like, completing "must be ...". */
  readonly expected: string;
  /** Undefined if the text is not valid. */
  parse(text: string): Value | undefined;
}

export type ParamTable = Readonly<Record<string, Param<unknown>>>;
export type ParamValues<Table extends ParamTable> = {
  readonly [Name in keyof Table]: Table[Name]['default'];
};

export function text(fallback: string, help: string): Param<string> {
  return { default: fallback, help, expected: 'text', parse: (value) => value };
}

export function flag(fallback: boolean, help: string): Param<boolean> {
  const parse = (value: string): boolean | undefined => {
    if (/^(0|f|false|n|no|off|disabled?)$/i.test(value)) return false;
    return /^(\d+|t|true|y|yes|on|enabled?)$/i.test(value) ? true : undefined;
  };
  return { default: fallback, help, expected: 'true or false', parse };
}

export function integer(fallback: number, help: string, min = 0, max = 2 ** 31 - 1): Param<number> {
  const parse = (value: string): number | undefined =>
    /^([-+]?\d+|0x[\da-f]+)$/i.test(value) && +value >= min && +value <= max ? +value : undefined;
  return { default: fallback, help, expected: `a whole number from ${min} to ${max}`, parse };
}

export function seconds(fallback: number, help: string): Param<number> {
  const parse = (value: string): number | undefined =>
    /^(\d{1,9}\.?\d*|\.\d+)$/.test(value) ? +value : undefined;
  return { default: fallback, help, expected: 'a number of seconds', parse };
}

/** `source` names the parameter or option in the error. */
export function parseValue<Value>(param: Param<Value>, source: string, given: string): Value {
  const value = param.parse(given.trim());
  if (value === undefined) throw new UserError(`${source} must be ${param.expected}, not "${given}"`);
  return value;
}

export function readParams<Table extends ParamTable>(
  table: Table,
  lookUp: (name: string) => string | undefined,
): ParamValues<Table> {
  const values: Record<string, unknown> = {};
  for (const [name, param] of Object.entries(table)) {
    const given = lookUp(name);
    values[name] = given === undefined ? param.default : parseValue(param, `MCA parameter ${name}`, given);
  }
  return values as ParamValues<Table>;
}
