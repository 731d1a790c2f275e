// Figures as a user reads them.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** "612 MiB", "1.4 GiB". */
export function formatBytes(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(amount < 10 && power > 0 ? 1 : 0)} ${UNITS[power]}`;
}

/** "0.25 s", "42 s", "12 min", "3.5 h". */
export function formatSeconds(seconds: number): string {
  if (seconds < 120) return `${seconds < 10 ? Number(seconds.toPrecision(2)) : Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export interface Spread<Item> {
  readonly least: number;
  readonly median: number;
  readonly most: number;
  readonly total: number;
  /** The first that has the most. */
  readonly top: Item;
}

/** Undefined if no item has a figure. Of two middle figures the lower is the median, so that one of two can stand out. */
export function spreadOf<Item>(
  items: readonly Item[],
  figureOf: (item: Item) => number | null | undefined,
): Spread<Item> | undefined {
  const figures = items.flatMap((item) => figureOf(item) ?? []).sort((a, b) => a - b);
  const top = items.find((item) => figureOf(item) === figures.at(-1));
  const at = (index: number): number => figures.at(index) ?? 0;
  if (figures.length === 0 || !top) return undefined;
  return {
    least: at(0),
    median: at((figures.length - 1) >> 1),
    most: at(-1),
    total: figures.reduce((sum, figure) => sum + figure),
    top,
  };
}
