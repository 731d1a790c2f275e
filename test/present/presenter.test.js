import { expect } from 'chai';
import fc from 'fast-check';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { UserError } from '../../src/core/user-error.ts';
import { splitMessages } from '../../src/iof/library-messages.ts';
import { FileWriter } from '../../src/iof/present/file-writer.ts';
import { createLogDirectory, LogFiles } from '../../src/iof/present/log-files.ts';
import { Presenter } from '../../src/iof/present/presenter.ts';
import { Process, Time } from '../sim/time.js';
import { eventually, useScratch } from '../support/run.js';

const PLAIN = { tag: 'none', timestamp: false, json: false, mergeStderr: false, mergeRepeats: true };
const ranksOf = (worldSize, world = 0) =>
  Array.from({ length: worldSize }, (_, rank) => ({ world, worldSize, rank, host: `n${rank}` }));
const [zero, one] = ranksOf(2);
const [child] = ranksOf(1, 1);

/** Each write is `[source, Latin-1 text, stream, topic]`. */
function present(options, writes, isOneSink = false) {
  const shown = { stdout: '', stderr: '' };
  const sinkOf = (stream) => (isOneSink ? 'stdout' : stream);
  const display = {
    isOneSink,
    isMidLine: (stream) => /[^\n]$/.test(shown[sinkOf(stream)].slice(-1)),
    add: (stream, bytes) => (shown[sinkOf(stream)] += Buffer.from(bytes).toString('latin1')),
    print: (stream, text) => (shown[sinkOf(stream)] += text),
  };
  const presenter = new Presenter({ ...PLAIN, ...options }, display, new Process(new Time()));
  for (const [source, text, stream = 'stdout', topic] of writes)
    presenter.write(source, stream, Buffer.from(text, 'latin1'), topic);
  presenter.close();
  return shown;
}

const recordsIn = (text) => Buffer.from(text, 'latin1').toString().trim().split('\n').map(JSON.parse);

describe('the presenter', () => {
  it('passes plain output on as the very same bytes', () => {
    const [bytes, emitted] = [Buffer.from('a\xff'), []];
    const display = { isMidLine: () => false, add: (...args) => emitted.push(...args) };
    new Presenter(PLAIN, display).write(zero, 'stderr', bytes);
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

  it("ends the other stream's unfinished line where both share one sink", () => {
    const writes = [
      [zero, '10%'],
      [one, 'warning\n', 'stderr'],
      [zero, '20%\n'],
    ];
    expect(present({ tag: 'hydra' }, writes, true).stdout).to.equal('[0] 10%\n[1] warning\n[0] 20%\n');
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

  describe("with Open MPI's messages", () => {
    const framed = (text) => `${'-'.repeat(74)}\n${text}\n${'-'.repeat(74)}\n`;
    const abort = (rank, code) =>
      framed(`MPI_ABORT was invoked on rank ${rank} with errorcode ${code}.\n  Host: n${rank}`);
    const ranks = ranksOf(5);
    const writesOf = (texts) =>
      texts.flatMap((text, rank) =>
        splitMessages(Buffer.from(text), { rank, hostname: `n${rank}` }).map(([bytes, topic]) => [
          ranks[rank],
          String(bytes),
          'stderr',
          topic,
        ]),
      );
    const texts = [
      abort(0, 5),
      `before\n${abort(1, 5)}after\n`,
      abort(2, 5),
      abort(3, 6),
      framed('rank 4: done'),
    ];

    it('merges those that differ only in who wrote them, and names the ranks', () => {
      expect(present({}, writesOf(texts)).stderr).to.equal(
        `${abort(0, 5)}before\nafter\n${abort(3, 6)}${texts[4]}` +
          'mpirun: the message "MPI_ABORT was invoked on rank N with errorcode 5." was sent 2 more times, by ranks 1-2 ' +
          '(--mca orte_base_help_aggregate 0 shows each)\n',
      );
    });

    it("keeps a program's own framed text, and all under orte_base_help_aggregate 0", () => {
      const own = [0, 1].map((rank) => framed(`rank ${rank}: done`));
      expect(present({}, writesOf(own)).stderr).to.equal(own.join(''));
      expect(present({ mergeRepeats: false }, writesOf(texts)).stderr).to.equal(texts.join(''));
    });
  });
});

describe('log files', () => {
  const scratch = useScratch();
  const contentsOf = (root) =>
    Object.fromEntries(
      readdirSync(root, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => `${entry.parentPath ?? entry.path}/${entry.name}`)
        .map((path) => [path.slice(root.length + 1), readFileSync(path, 'latin1')]),
    );

  function directoryWith(files) {
    const root = mkdtempSync(`${scratch.path}/logs-`);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(`${root}/${path}`), { recursive: true });
      writeFileSync(`${root}/${path}`, text);
    }
    return root;
  }

  /** Gives what is to be shown as well, what was said, and the most descriptors that were open. */
  async function file(options, writes, worldSize = 2) {
    const result = { shown: '', said: [], mostOpen: 0 };
    const countOpen = () => readdirSync('/proc/self/fd').length;
    const before = countOpen();
    const writer = new FileWriter({
      progressed: () => (result.mostOpen = Math.max(result.mostOpen, countOpen() - before)),
      failed: (reason) => result.said.push(reason),
    });
    const logs = new LogFiles({ ...PLAIN, ...options }, writer, (text) => result.said.push(text));
    const drained = () => eventually(() => !writer.isBusy, 'the files');
    logs.begin(0, worldSize);
    for (const [source, text, stream = 'stdout'] of writes) {
      if (logs.write(source, stream, Buffer.from(text))) result.shown += text;
      if (source.rank === worldSize - 1) await drained();
    }
    logs.close();
    await drained();
    writer.closeAll();
    await drained();
    return { ...result, dropped: writer.dropped };
  }

  it("have Open MPI's layout, with nothing of an earlier run in or beside them", async () => {
    const earlier = {
      '1/rank.0/stdout': 'old old\n',
      '1/rank.1/stdout': '',
      '1/rank.2/stdout': 'two\n',
      '2/rank.00/stderr': 'child\n',
    };
    const directory = directoryWith({ ...earlier, '1/notes': 'mine' });
    const { shown, said } = await file({ files: { directory, jobId: true, copy: true } }, [
      [zero, 'a\n'],
      [one, 'b'],
    ]);
    expect({ shown, said }).to.eql({
      shown: 'a\nb',
      said: [`moved 2 output files of an earlier run to ${directory}/.earlier-run`],
    });
    expect(contentsOf(directory)).to.deep.equal({
      '1/rank.0/stdout': 'a\n',
      '1/rank.0/stderr': '',
      '1/rank.1/stdout': 'b',
      '1/rank.1/stderr': '',
      '1/notes': 'mine',
      '.earlier-run/1/rank.2/stdout': 'two\n',
      '.earlier-run/2/rank.00/stderr': 'child\n',
    });
    expect(readdirSync(`${directory}/1`)).to.eql(['notes', 'rank.0', 'rank.1']);
  });

  it("leave alone a file of the user's that only looks like a rank's", async () => {
    const root = directoryWith({ 'log.0': 'old', 'log.1': 'old', 'log.2': 'old', 'log.2024': 'mine' });
    await file({ patterns: { stdout: `${root}/log.%r`, copy: false } }, [[zero, 'a']]);
    expect(contentsOf(root)).to.eql({
      'log.0': 'a',
      'log.1': '',
      'log.2024': 'mine',
      '.earlier-run/log.2': 'old',
    });
  });

  it('serve many ranks with few descriptors', async () => {
    const directory = directoryWith({});
    const writes = ['a', 'b'].flatMap((text) => ranksOf(100).map((source) => [source, text]));
    const { shown, mostOpen } = await file({ files: { directory, jobId: false, copy: false } }, writes, 100);
    expect(shown).to.equal('');
    expect(mostOpen).to.be.within(1, 40);
    expect(contentsOf(directory)).to.include({ 'rank.000/stdout': 'ab', 'rank.099/stdout': 'ab' });
  });

  it("follow Hydra's patterns, in which ranks may share a file", async () => {
    const root = directoryWith({});
    const writes = [
      [zero, 'a\n'],
      [one, 'b\n'],
      [one, 'c\n', 'stderr'],
    ];
    expect((await file({ patterns: { stdout: `${root}/%h-%r%%`, copy: false } }, writes)).shown).to.equal(
      'c\n',
    );
    await file({ patterns: { stdout: `${root}/all`, stderr: `${root}/all`, copy: false } }, writes);
    expect(contentsOf(root)).to.deep.equal({ 'n0-0%': 'a\n', 'n1-1%': 'b\n', all: 'a\nb\nc\n' });
  });

  it('name a file that cannot be written, count its bytes, and go on with the others', async () => {
    expect(() => createLogDirectory({ files: { directory: '/dev/null/out' } })).to.throw(
      UserError,
      'cannot write output to /dev/null/out: not a directory',
    );
    const root = directoryWith({});
    const writes = [
      [one, 'abc'],
      [one, 'e', 'stderr'],
      [one, 'de'],
    ];
    const { said, dropped } = await file(
      { patterns: { stdout: '/dev/full', stderr: `${root}/err`, copy: false } },
      writes,
    );
    expect({ said, dropped }).to.eql({
      said: ['cannot write output to /dev/full: no space left on device'],
      dropped: 5,
    });
    expect(contentsOf(root)).to.eql({ err: 'e' });
  });
});
