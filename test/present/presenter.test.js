import { expect } from 'chai';
import fc from 'fast-check';
import { readdirSync, readFileSync } from 'node:fs';
import { UserError } from '../../src/core/user-error.ts';
import { createPresenter } from '../../src/iof/present/presenter.ts';
import { withFiles } from '../rmaps/plan.js';

const PLAIN = { tag: 'none', timestamp: false, json: false, mergeStderr: false };
const ranksOf = (worldSize, world = 0) =>
  Array.from({ length: worldSize }, (_, rank) => ({ world, worldSize, rank, host: `n${rank}` }));
const [zero, one] = ranksOf(2);
const [child] = ranksOf(1, 1);

/** Each write is `[source, Latin-1 text, stream]`. */
function present(options, writes, worldSize) {
  const shown = { stdout: '', stderr: '' };
  const presenter = createPresenter({ ...PLAIN, ...options }, (stream, bytes) => {
    shown[stream] += Buffer.from(bytes).toString('latin1');
  });
  if (worldSize) presenter.begin(0, worldSize);
  for (const [source, text, stream = 'stdout'] of writes)
    presenter.write(source, stream, Buffer.from(text, 'latin1'));
  presenter.close();
  return shown;
}

const recordsIn = (text) => Buffer.from(text, 'latin1').toString().trim().split('\n').map(JSON.parse);

describe('the presenter', () => {
  it('passes plain output on as the very same bytes', () => {
    const [bytes, emitted] = [Buffer.from('a\xff'), []];
    createPresenter(PLAIN, (...args) => emitted.push(...args)).write(zero, 'stderr', bytes);
    expect(emitted[0]).to.equal('stderr');
    expect(emitted[1]).to.equal(bytes);
  });

  it('tags each line once, in whatever pieces it comes', () => {
    const pieces = fc.array(fc.string({ unit: fc.constantFrom(...'a\n\r\xff$&'), maxLength: 5 }));
    const holds = (texts) => {
      const expected = texts.join('').replace(/[^\n]*\n|[^\n]+/g, (line) => `[1,1]<stdout>:${line}`);
      expect(
        present(
          { tag: 'ompi' },
          texts.map((text) => [one, text]),
        ).stdout,
      ).to.equal(expected);
    };
    fc.assert(fc.property(pieces, holds), { seed: 4, numRuns: 500 });
  });

  it("never lets one rank's text stand under another's tag", () => {
    const { stdout } = present({ tag: 'hydra' }, [
      [zero, '10%'],
      [one, 'b\n'],
      [zero, '20%\n'],
      [child, 'c\n'],
    ]);
    expect(stdout).to.equal('[0] 10%\n[1] b\n[0] 20%\n[1:0] c\n');
  });

  it('keeps streams apart, or merges them', () => {
    const writes = [
      [zero, 'a\n'],
      [child, 'b\n', 'stderr'],
    ];
    expect(present({ tag: 'ompi' }, writes)).to.deep.equal({
      stdout: '[1,0]<stdout>:a\n',
      stderr: '[2,0]<stderr>:b\n',
    });
    expect(present({ mergeStderr: true }, writes)).to.deep.equal({ stdout: 'a\nb\n', stderr: '' });
  });

  it('stamps lines as Open MPI 4 does', () => {
    const date = /^\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}/;
    expect(present({ timestamp: true }, [[one, 'a\n']]).stdout.replace(date, '')).to.equal('<stdout>:a\n');
    expect(present({ timestamp: true, tag: 'ompi' }, [[one, 'a\n']]).stdout.replace(date, '')).to.equal(
      '[1,1]<stdout>:a\n',
    );
  });

  it('shows only the chosen ranks', () => {
    expect(
      present({ ranks: [[0, 0]] }, [
        [zero, 'a\n'],
        [one, 'b\n'],
        [child, 'c\n'],
      ]).stdout,
    ).to.equal('a\n');
  });

  it('writes JSON lines that lose no byte', () => {
    const writes = [
      [one, '"a"\n\ncaf\xc3'],
      [one, '\xa9\n'],
      [zero, '\xff\n\xe2', 'stderr'],
    ];
    const [fromOne, fromZero] = [
      { job: 1, rank: 1, host: 'n1', stream: 'stdout' },
      { job: 1, rank: 0, host: 'n0', stream: 'stderr' },
    ];
    expect(recordsIn(present({ json: true }, writes).stdout)).to.deep.equal([
      { ...fromOne, text: '"a"' },
      { ...fromOne, text: '' },
      { ...fromOne, text: 'caf', partial: true },
      { ...fromOne, text: '\u00e9' },
      { ...fromZero, text: '\ufffd', base64: '/w==' },
      { ...fromZero, text: '\ufffd', base64: '4g==', partial: true },
    ]);
  });

  it('writes JSON from which any bytes, in any pieces, can be put together again', () => {
    const unit = fc.constantFrom(...'n"\\\n\r\0$&\xc3\xa9\xff');
    const holds = (texts) => {
      const { stdout } = present(
        { json: true },
        [...texts, '\n'].map((text) => [one, text]),
      );
      const pieces = recordsIn(stdout).map(
        ({ text, base64, partial }) =>
          (base64 ? atob(base64) : Buffer.from(text).toString('latin1')) + (partial ? '' : '\n'),
      );
      expect(pieces.join('')).to.equal(`${texts.join('')}\n`);
    };
    fc.assert(fc.property(fc.array(fc.string({ unit, maxLength: 6 })), holds), { seed: 5, numRuns: 1000 });
  });

  describe('with files', () => {
    const contentsOf = (root) =>
      Object.fromEntries(
        readdirSync(root, { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile())
          .map((entry) => `${entry.parentPath ?? entry.path}/${entry.name}`)
          .map((path) => [path.slice(root.length + 1), readFileSync(path, 'latin1')]),
      );

    it("uses Open MPI's layout, and leaves nothing of an earlier job in a rank's files", () => {
      withFiles({ '1/rank.0/stdout': 'old old\n', '1/rank.1/stderr': 'old\n' }, (directory) => {
        const options = { files: { directory, jobId: true, copy: true }, ranks: [[1, 1]] };
        expect(
          present(
            options,
            [
              [zero, 'a\n'],
              [one, 'b'],
            ],
            2,
          ).stdout,
        ).to.equal('b');
        expect(contentsOf(directory)).to.deep.equal({
          '1/rank.0/stdout': 'a\n',
          '1/rank.0/stderr': '',
          '1/rank.1/stdout': 'b',
          '1/rank.1/stderr': '',
        });
      });
    });

    it('serves many ranks with few descriptors', () => {
      withFiles({}, (directory) => {
        const open = () => readdirSync('/proc/self/fd').length;
        const before = open();
        const presenter = createPresenter(
          { ...PLAIN, files: { directory, jobId: false, copy: false } },
          expect.fail,
        );
        const ranks = ranksOf(100);
        for (const text of ['a', 'b'])
          for (const source of ranks) presenter.write(source, 'stdout', Buffer.from(text));
        expect(open() - before).to.be.below(40);
        presenter.close();
        expect(open()).to.be.at.most(before);
        expect(contentsOf(directory)).to.include({ 'rank.000/stdout': 'ab', 'rank.099/stdout': 'ab' });
      });
    });

    it("follows Hydra's patterns, in which ranks may share a file", () => {
      withFiles({}, (root) => {
        const writes = [
          [zero, 'a\n'],
          [one, 'b\n'],
          [one, 'c\n', 'stderr'],
        ];
        expect(present({ patterns: { stdout: `${root}/%h-%r%%`, copy: false } }, writes)).to.deep.equal({
          stdout: '',
          stderr: 'c\n',
        });
        present({ patterns: { stdout: `${root}/all`, stderr: `${root}/all`, copy: false } }, writes);
        expect(contentsOf(root)).to.deep.equal({ 'n0-0%': 'a\n', 'n1-1%': 'b\n', all: 'a\nb\nc\n' });
      });
    });

    it('fails, naming the file, if it cannot write', () => {
      expect(() => present({ files: { directory: '/dev/null/out' } }, [])).to.throw(
        UserError,
        'cannot write output to /dev/null/out: not a directory',
      );
      expect(() => present({ patterns: { stdout: '/dev/full', copy: false } }, [[zero, 'a']])).to.throw(
        UserError,
        '/dev/full: no space left on device',
      );
    });
  });
});
