// The order in which pairs are tested, and the matrix of what was found.

import { defined } from '../../core/assert.ts';

export type Finding =
  | { readonly kind: 'works'; readonly transport: string; readonly microseconds: number }
  | { readonly kind: 'broken'; readonly reason: string }
  /** Nothing came, and this side knows no reason. */
  | { readonly kind: 'silent'; readonly seconds: number };

/** One rank's findings, by peer. */
export interface Row {
  readonly host: string;
  readonly findings: Readonly<Record<number, Finding>>;
}

/** Over `size` rounds every two ranks meet once, and a rank that gets itself sits the round out. */
export const partnerIn = (round: number, rank: number, size: number): number => (round - rank + size) % size;

/** The side that knows most. If both saw the link work, that is the one that led. */
function verdict(rows: readonly Row[], a: number, b: number): Finding {
  const low = Math.min(a, b);
  const high = Math.max(a, b);
  const sides = [defined(defined(rows[low]).findings[high]), defined(defined(rows[high]).findings[low])];
  return (
    sides.find(({ kind }) => kind === 'broken') ??
    sides.find(({ kind }) => kind === 'silent') ??
    defined(sides[0])
  );
}

export function renderReport(rows: readonly Row[]): { text: string; broken: number } {
  const problems: string[] = [];
  const cellOf = (a: number, b: number): string => {
    if (a === b) return '-';
    const finding = verdict(rows, a, b);
    if (finding.kind === 'works') return `${finding.transport} ${finding.microseconds.toFixed(1)}`;
    const reason = finding.kind === 'broken' ? finding.reason : `no answer in ${finding.seconds} s`;
    if (a < b) problems.push(`broken: ${defined(rows[a]).host} and ${defined(rows[b]).host} (${reason})`);
    return 'BROKEN';
  };
  const table = [
    ['', ...rows.map(({ host }) => host)],
    ...rows.map(({ host }, a) => [host, ...rows.map((_, b) => cellOf(a, b))]),
  ];
  const widths = defined(table[0]).map((_, column) =>
    Math.max(...table.map((cells) => defined(cells[column]).length)),
  );
  const lines = table.map((cells) =>
    cells
      .map((cell, column) => cell.padEnd(defined(widths[column])))
      .join('  ')
      .trimEnd(),
  );
  const pairs = (rows.length * (rows.length - 1)) / 2;
  const summary = `${pairs - problems.length} of ${pairs} pairs work`;
  const text = ['transport and one-way latency in microseconds', ...lines, ...problems, summary].join('\n');
  return { text, broken: problems.length };
}
