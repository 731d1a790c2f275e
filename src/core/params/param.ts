// An MCA parameter is declared once. Its validation, `--help mca` and the docs all follow from that.

import { defined } from '../assert.ts';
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

const SECONDS_IN: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const AMOUNT = /(\d{1,9}(?:\.\d*)?|\.\d+)(ms|s|m|h|d)/gy;

/** A number of seconds, or amounts with units: `90s`, `10m`, `1h30m`. */
function parseDuration(value: string): number | undefined {
  const amounts = [...(/^[\d.]+$/.test(value) ? `${value}s` : value).matchAll(AMOUNT)];
  const isWhole = amounts.length > 0 && amounts.map(([text]) => text).join('').length >= value.length;
  if (!isWhole) return undefined;
  return amounts.reduce((sum, [, count, unit = '']) => sum + Number(count) * defined(SECONDS_IN[unit]), 0);
}

export function seconds(fallback: number, help: string, least = 0): Param<number> {
  const parse = (value: string): number | undefined => {
    const duration = parseDuration(value);
    return duration !== undefined && duration >= least ? duration : undefined;
  };
  const expected = `a number of seconds${least ? ` from ${least}` : ''}, or a time like 90s, 10m or 2h`;
  return { default: fallback, help, expected, parse };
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
