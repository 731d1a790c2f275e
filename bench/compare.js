// Runs contenders in turn, so that the machine's moods fall on all alike, and prints medians and ratios.

import { run } from '../test/support/run.js';

const TIMEOUT_MS = 60_000;
/** A peer that hangs now and then still gets a figure, from its other runs. */
const MOST_FAILURES = 2;

export const failureOf = ({ status, stderr }) =>
  new Error(
    [status === null ? 'it did not end' : `exit status ${status}`, ...(/.*\w.*/.exec(stderr) ?? [])].join(
      ': ',
    ),
  );

/** Runs a command line under a bash script, which gets it as "$@": on its host, if `Cluster.on` made it. */
export function wrapped(argv, script) {
  const entering = argv[1] === 'on' ? argv.findIndex((word, index) => index > 3 && !/^\w+=/.test(word)) : 0;
  return argv.toSpliced(entering, 0, 'bash', '-c', script, 'bash');
}

/**
 * Wall milliseconds of a command line. One that `Cluster.on` made is timed on its host, so that
 * entering the host is not counted. Output is read and dropped; a command that fails throws.
 */
export async function timeCommand(argv, { cwd } = {}) {
  const stopwatch =
    'start=$EPOCHREALTIME; "$@" >/dev/null; status=$?; echo "$start $EPOCHREALTIME"; exit $status';
  const timed = wrapped(argv, stopwatch);
  const { status, stdout, stderr } = await run(timed, { cwd, timeout: TIMEOUT_MS, env: { LC_NUMERIC: 'C' } });
  if (status !== 0) throw failureOf({ status, stderr });
  const [start, end] = stdout.trim().split(' ').map(Number);
  return (end - start) * 1000;
}

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(values.length - 1) >> 1] + sorted[values.length >> 1]) / 2;
}

const round = (value) => Number(value.toPrecision(3));

/** Resolves with each contender's median, by name. */
export async function compare(
  title,
  contenders,
  { runs = 5, unit = 'ms', higherIsBetter = false, afterFailure } = {},
) {
  const rows = Object.entries(contenders).map(([name, work]) => ({
    name,
    work,
    figures: new Map(),
    errors: [],
  }));
  // The first round warms the caches, and is not counted.
  for (let turn = 0; turn <= runs; turn++) {
    for (const row of rows.filter(({ errors }) => errors.length < MOST_FAILURES)) {
      try {
        const figure = await (Array.isArray(row.work) ? timeCommand(row.work) : row.work());
        if (turn > 0) row.figures.set(turn, figure);
      } catch (error) {
        row.errors.push(error.message);
        afterFailure?.();
      }
    }
  }

  console.log(`\n${title}`);
  const ours = rows[0].figures;
  const width = Math.max(...rows.map(({ name }) => name.length));
  for (const { name, figures, errors } of rows) {
    const all = [...figures.values()];
    // Round by round, since the machine's speed drifts.
    const ratios = [...figures].flatMap(([turn, figure]) =>
      figures !== ours && ours.has(turn) ? (figure / ours.get(turn)) ** (higherIsBetter ? -1 : 1) : [],
    );
    const parts = [name.padEnd(width)];
    if (all.length > 0)
      parts.push(`${round(median(all))} ${unit} (${round(Math.min(...all))} to ${round(Math.max(...all))})`);
    if (ratios.length > 0) parts.push(`we are ${median(ratios).toFixed(2)}x`);
    if (errors.length > 0) parts.push(`${errors.length} failed: ${errors[0]}`);
    console.log(`  ${parts.join('  ')}`);
  }
  if (rows[0].errors.length > 0) process.exitCode = 1;
  return Object.fromEntries(rows.map(({ name, figures }) => [name, median([...figures.values()])]));
}
