import { expect } from 'chai';
import { drawJob } from '../../src/cli/top/view.ts';

const MIB = 1024 * 1024;

function jobOf(size, odd) {
  const usual = { world: 0, state: 'running', cpuPercent: 99, rssBytes: 10 * MIB, silentSeconds: 1 };
  const ranks = Array.from({ length: size }, (_, rank) => ({
    ...usual,
    rank,
    host: `node${Math.floor(rank / 100)}`,
    pid: 1000 + rank,
    ...odd[rank],
  }));
  return {
    command: './solver',
    state: 'running',
    seconds: 60,
    hosts: [...new Set(ranks.map(({ host }) => host))],
    ranks,
  };
}

describe("orte-top's view", () => {
  const odd = {
    7001: { rssBytes: 600 * MIB },
    42: { state: 'stopped', cpuPercent: 0 },
    9999: { silentSeconds: 400 },
  };

  for (const room of [
    { lines: 22, width: 80 },
    { lines: 22, width: 40 },
    { lines: 60, width: 200 },
  ])
    it(`fits 10,000 ranks in ${room.lines} lines of ${room.width}, with the outliers first`, () => {
      const lines = drawJob(jobOf(10_000, odd), 'mpirun 1', room);
      expect(lines.length).to.be.at.most(room.lines);
      expect(lines.slice(2).filter(({ length }) => length > room.width)).to.eql([]);
      expect(lines.flatMap((line) => /^ *(\d+) {2}/.exec(line)?.[1] ?? [])).to.eql(['42', '7001', '9999']);
      expect(lines.join('\n'))
        .to.match(/memory .*10 MiB +600 MiB/)
        .and.match(/^HOST.*\nnode70 /m);
    });

  it('lists every rank of a small job, and marks the one that stands out', () => {
    const lines = drawJob(jobOf(3, { 1: { rssBytes: 600 * MIB } }), 'mpirun 1', { lines: 22, width: 80 });
    expect(lines.slice(3).map((line) => line.split(/ {2,}/).slice(-3).join('|'))).to.eql([
      '99%|10 MiB|1 s',
      '600 MiB|1 s|<- large',
      '99%|10 MiB|1 s',
    ]);
  });
});
