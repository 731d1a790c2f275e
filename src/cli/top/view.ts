// Draws one job for orte-top. A job with too many ranks to list shows its spread, its outliers and its hosts.

import { formatBytes, formatSeconds, spreadOf } from '../../core/figures.ts';
import { groupBy } from '../../core/keyed.ts';
import { plural } from '../../core/phrases.ts';
import type { RankStatus } from '../../core/proc-status.ts';
import type { JobReport } from '../control/protocol.ts';
import { shorten } from '../control/report-text.ts';
import { findOutliers, type Outlier } from './outliers.ts';
import { drawTable, type Column } from './table.ts';

export interface Room {
  readonly lines: number;
  readonly width: number;
}

const percent = (value: number): string => `${Math.round(value)}%`;
const orDash = (value: number | undefined, format: (value: number) => string): string =>
  value === undefined ? '-' : format(value);
const nameOf = ({ world, rank }: RankStatus): string => (world > 0 ? `${world + 1},${rank}` : `${rank}`);

const RANK_COLUMNS: Column<Outlier>[] = [
  { title: 'RANK', cell: ({ rank }) => nameOf(rank) },
  { title: 'HOST', cell: ({ rank }) => rank.host, isText: true, dropOrder: 4 },
  { title: 'PID', cell: ({ rank }) => orDash(rank.pid, String), dropOrder: 1 },
  { title: 'STATE', cell: ({ rank }) => rank.state, isText: true },
  { title: 'CPU', cell: ({ rank }) => orDash(rank.cpuPercent, percent) },
  { title: 'MEMORY', cell: ({ rank }) => orDash(rank.rssBytes, formatBytes) },
  {
    title: 'SILENT',
    cell: ({ rank }) => orDash(rank.silentSeconds, (seconds) => formatSeconds(Math.round(seconds))),
    dropOrder: 3,
  },
  { title: '', cell: ({ why }) => why && `<- ${why}`, isText: true, dropOrder: 2 },
];

type Host = readonly [name: string, ranks: RankStatus[]];

const countStates = (ranks: readonly RankStatus[]): string =>
  [...groupBy(ranks, ({ state }) => state)]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([state, { length }]) => `${length} ${state}`)
    .join(', ');
const memoryOf = ([, ranks]: Host): number | undefined => spreadOf(ranks, ({ rssBytes }) => rssBytes)?.total;

const HOST_COLUMNS: Column<Host>[] = [
  { title: 'HOST', cell: ([name]) => name, isText: true },
  { title: 'RANKS', cell: ([, { length }]) => `${length}`, dropOrder: 2 },
  {
    title: 'CPU',
    cell: ([, ranks]) => orDash(spreadOf(ranks, ({ cpuPercent }) => cpuPercent)?.total, percent),
  },
  { title: 'MEMORY', cell: (host) => orDash(memoryOf(host), formatBytes) },
  { title: 'STATES', cell: ([, ranks]) => countStates(ranks), isText: true, dropOrder: 1 },
];

function drawSpread(ranks: readonly RankStatus[], width: number): string[] {
  const measures = [
    ['CPU', spreadOf(ranks, (rank) => rank.cpuPercent), percent],
    ['memory', spreadOf(ranks, (rank) => rank.rssBytes), formatBytes],
    ['silent', spreadOf(ranks, (rank) => rank.silentSeconds), formatSeconds],
  ] as const;
  const columns: Column<(typeof measures)[number]>[] = [
    { title: 'SPREAD', cell: ([name]) => name, isText: true },
    { title: 'LEAST', cell: ([, spread, format]) => orDash(spread?.least, format), dropOrder: 2 },
    { title: 'MEDIAN', cell: ([, spread, format]) => orDash(spread?.median, format) },
    { title: 'MOST', cell: ([, spread, format]) => orDash(spread?.most, format) },
    {
      title: '',
      cell: ([, spread]) => (spread ? `rank ${nameOf(spread.top)} on ${spread.top.host}` : ''),
      isText: true,
      dropOrder: 1,
    },
  ];
  return drawTable(columns, measures, width);
}

/** Takes at most `lines`, of which the last may count the rows that are left out. */
function drawSome<Row>(
  columns: Column<Row>[],
  rows: readonly Row[],
  noun: string,
  { lines, width }: Room,
): string[] {
  if (rows.length < lines) return drawTable(columns, rows, width);
  const shown = Math.max(1, lines - 2);
  return [
    ...drawTable(columns, rows.slice(0, shown), width),
    `... and ${plural(rows.length - shown, `more ${noun}`)}`,
  ];
}

function drawSummary(
  ranks: readonly RankStatus[],
  outliers: readonly Outlier[],
  { lines, width }: Room,
): string[] {
  const spread = drawSpread(ranks, width);
  const left = lines - spread.length - 2;
  const odd =
    outliers.length > 0
      ? drawSome(RANK_COLUMNS, outliers, 'outlier', { lines: Math.ceil(left / 2), width })
      : ['no rank stands out'];
  const oddHosts = new Set(outliers.map(({ rank }) => rank.host));
  const hosts = [...groupBy(ranks, ({ host }) => host)].map((host): [Host, number, number] => [
    host,
    Number(oddHosts.has(host[0])),
    memoryOf(host) ?? 0,
  ]);
  const inOrder = hosts.sort((a, b) => b[1] - a[1] || b[2] - a[2]).map(([host]) => host);
  return [
    ...spread,
    '',
    ...odd,
    '',
    ...drawSome(HOST_COLUMNS, inOrder, 'host', { lines: left - odd.length, width }),
  ];
}

/** `owner` says whose job it is. */
export function drawJob(job: JobReport, owner: string, room: Room): string[] {
  const { ranks, hosts, command, seconds } = job;
  const title = `${owner}, ${job.state} for ${formatSeconds(seconds)}: ${shorten(command)}`;
  if (!ranks) return [title, `waiting for ${job.waitingFor}`];
  const head = [
    title,
    `${plural(ranks.length, 'rank')} on ${plural(hosts.length, 'host')}: ${countStates(ranks)}`,
  ];
  const outliers = findOutliers(ranks);
  const lines = room.lines - head.length;
  if (ranks.length >= lines) return [...head, ...drawSummary(ranks, outliers, { ...room, lines })];
  const reasons = new Map(outliers.map(({ rank, why }) => [rank, why]));
  return [
    ...head,
    ...drawTable(
      RANK_COLUMNS,
      ranks.map((rank) => ({ rank, why: reasons.get(rank) ?? '' })),
      room.width,
    ),
  ];
}
