// Columns of text that fit a width.

export interface Column<Row> {
  readonly title: string;
  cell(row: Row): string;
  readonly isText?: boolean;
  /** In a narrow terminal, columns go in this order. One that has none stays. */
  readonly dropOrder?: number;
}

const GAP = '  ';

export function drawTable<Row>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
  width: number,
): string[] {
  let shown = columns.map((column) => {
    const cells = [column.title, ...rows.map((row) => column.cell(row))];
    return { ...column, cells, width: cells.reduce((widest, { length }) => Math.max(widest, length), 0) };
  });
  for (const dropped of shown
    .filter(({ dropOrder }) => dropOrder)
    .sort((a, b) => Number(a.dropOrder) - Number(b.dropOrder))) {
    const needed = shown.reduce((sum, column) => sum + column.width + GAP.length, -GAP.length);
    if (needed > width) shown = shown.filter((column) => column !== dropped);
  }
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    shown
      .map(({ cells, width, isText }) => (cells[line] ?? '')[isText ? 'padEnd' : 'padStart'](width))
      .join(GAP)
      .trimEnd(),
  );
}
