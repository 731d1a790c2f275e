import { expect } from 'chai';
import fc from 'fast-check';
import { compressLayout } from '../../src/core/layout.ts';
import { processMapping } from '../../src/pmi/mapping.ts';
import { formatLine, parseLine } from '../../src/pmi/pmi1/codec.ts';
import { Hosts, makeWorld } from './hosts.js';

describe('PMI-1', () => {
  it('keeps spaces and equals signs in a value, wherever the caller lists it', () => {
    const line = formatLine('put', { value: 'a b=c ', key: 'k', absent: undefined });
    expect(line).to.equal('cmd=put key=k value=a b=c \n');
    expect([...parseLine(line.slice(0, -1)).values()]).to.eql(['put', 'k', 'a b=c ']);
  });

  describe('the subversion in its first reply', () => {
    const replyTo = (offered) =>
      new Hosts([0]).connect(0, 0).send(`cmd=init pmi_version=1 pmi_subversion=${offered}\n`).trim();
    const firstIn = (words) => words.find((word) => word.startsWith('pmi_subversion=')).split('=')[1];

    it('is the lower of the two to a client that splits at every space, as Flux does', () => {
      expect([0, 1, 2, 3].map((offered) => firstIn(replyTo(offered).split(' ')))).to.eql([
        '0',
        '1',
        '2',
        '2',
      ]);
    });

    it('is 2 to one that lets a backslash escape a space, as MPICH does', () => {
      expect(firstIn(replyTo(1).split(/(?<!\\) /))).to.equal('2');
    });
  });

  it('tells a client on the port its place in its world, by its number in the job', () => {
    const hosts = new Hosts([0], {}, { pmiPort: true });
    const children = makeWorld([0, 0], { index: 1, firstProc: 1 });
    hosts.servers[0].addWorld(children);
    const { shared, of } = hosts.servers[0].environment(children, {});
    expect(shared).to.include({ PMI_PORT: '127.0.0.1:5000' }).and.not.have.property('PMI_FD');
    const client = hosts.connect(0);
    client.send(`cmd=initack pmiid=${of(1).PMI_ID}\n`);
    expect(client.replies.slice(1, 3)).to.eql(['cmd=set size=2\n', 'cmd=set rank=1\n']);
    expect(hosts.connect(0).send('cmd=initack pmiid=3\n')).to.equal('cmd=initack rc=-1\n');
  });

  it('gives no universe size where the universe is open', () => {
    const sizeIn = (world) => new Hosts([0], world).pmi1(0).ask('get_universe_size').size;
    expect([sizeIn({ universeSize: 8 }), sizeIn({ universeSize: 8, isUniverseOpen: true })]).to.eql([
      '8',
      '-1',
    ]);
  });

  it('shows a key to other hosts after a barrier, and sends it only once', () => {
    const hosts = new Hosts([0, 0, 1, 1]);
    const ranks = [0, 1, 2, 3].map((rank) => hosts.pmi1(rank));
    ranks[0].ask('put kvsname=job@1 key=k value=caf\xe9 1:2');
    expect(ranks[2].ask('get kvsname=job@1 key=k')).to.include({ rc: '-1' });
    for (const rank of ranks) rank.ask('barrier_in');
    for (const rank of ranks)
      expect(rank.ask('get kvsname=job@1 key=k')).to.include({ rc: '0', value: 'caf\xe9 1:2' });
    const sent = hosts.gatheredBytes;
    for (const rank of ranks) rank.ask('barrier_in');
    expect([hosts.gatheredBytes, hosts.fetches]).to.eql([sent, 0]);
  });

  it('runs barriers over groups side by side, and still shares their keys with the world later', () => {
    const hosts = new Hosts([0, 0, 1, 2]);
    const ranks = [0, 1, 2, 3].map((rank) => hosts.pmi1(rank));
    ranks[0].ask('put key=k value=v');
    expect(ranks[0].ask('barrier_in group=0,2:7')).to.equal(undefined);
    expect(ranks[0].ask('barrier_in group=NODE:8')).to.equal(undefined);
    ranks[1].ask('barrier_in group=NODE:8');
    expect(ranks[0].last()).to.include({ cmd: 'barrier_out', tag: '8' });
    ranks[2].ask('barrier_in group=2,0:7');
    expect(ranks[0].last()).to.include({ cmd: 'barrier_out', tag: '7' });
    expect(ranks[2].ask('get key=k')).to.include({ value: 'v' });
    for (const rank of ranks) rank.ask('barrier_in group=WORLD:0');
    expect(ranks[3].ask('get key=k')).to.include({ value: 'v' });
  });

  for (const group of ['1:5', '0,9:5', 'x:5', ':5', '0:a'])
    it(`fails a rank that enters a barrier over ${group}`, () => {
      const hosts = new Hosts([0, 0]);
      hosts.pmi1(0).ask(`barrier_in group=${group}`);
      expect(hosts.eventsOf('protocol-error')[0].reason).to.match(
        /^broke the PMI-1 protocol: it sent .*barrier/,
      );
    });

  it('serves its own ranks on the port, with their notes and aborts', () => {
    const hosts = new Hosts([0, 1]);
    const client = hosts.connect(1);
    expect(client.send('cmd=initack kvsname=job@1 pmiid=1\n')).to.equal('cmd=initack rc=0\n');
    client.send('cmd=note message=one\\ntwo\ncmd=abort exitcode=3 message=caf\xc3\xa9 went\\nwrong\n');
    expect(hosts.events).to.eql([
      { proc: 1, kind: 'note', text: 'one\ntwo' },
      { proc: 1, kind: 'abort', code: 3, message: 'café went\nwrong' },
    ]);
  });

  for (const claim of ['kvsname=guess pmiid=1', 'kvsname=job@1 pmiid=0', 'kvsname=job@1 pmiid=-1', 'pmiid=1'])
    it(`drops a stranger who says ${claim}, and the job goes on`, () => {
      const hosts = new Hosts([0, 1]);
      const client = hosts.connect(1);
      client.send(`cmd=initack ${claim}\ncmd=abort exitcode=1\n`);
      expect([client.isClosed, hosts.events]).to.eql([true, []]);
    });

  it('has the segments that a rank names to its peers removed, and no other path', () => {
    const hosts = new Hosts([0]);
    const client = hosts.pmi1(0);
    expect(hosts.removed.splice(0)).to.match(/^\/dev\/shm\/mpich_shm_[\da-f]+_0,/);
    const names = [
      '/dev/shm/Intel_MPI_qlTBXR',
      '/dev/shm/mpich_shar_tmpiCdnkt\0\0',
      '/dev/shm/results',
      '/dev/shm/Intel_MPI_/../..',
    ];
    for (const name of names) client.ask(`put key=k value=${Buffer.from(name).toString('hex')}`);
    expect(hosts.removed).to.eql(['/dev/shm/Intel_MPI_qlTBXR', '/dev/shm/mpich_shar_tmpiCdnkt']);
  });

  it('answers an unknown command at once, and traces it', () => {
    const hosts = new Hosts([0]);
    expect(hosts.pmi1(0).ask('constructor')).to.include({ rc: '-1', msg: 'not_supported' });
    expect(hosts.traced).to.include('process 0: PMI-1 "constructor" is not supported');
  });

  it('reads a spawn of two programs, and gives the children their keys', () => {
    const hosts = new Hosts([0]);
    const parent = hosts.pmi1(0);
    const block = (...lines) => `mcmd=spawn\n${lines.join('\n')}\ntotspawns=2\nendcmd\n`;
    parent.send(
      block('nprocs=2', 'execname=a b', 'arg1=x y', 'arg2=', 'preput_key_0=PORT', 'preput_val_0=p') +
        block(
          'nprocs=1',
          'execname=c',
          'info_key_0=env',
          'info_val_0=A=1\nB=2',
          'info_key_1=host',
          'info_val_1=n',
        ),
    );
    const [{ request, done }] = hosts.asked;
    expect(request.apps[0]).to.deep.include({ argv: ['a b', 'x y', ''], size: 2, hosts: undefined });
    expect(request.apps[1]).to.deep.include({ argv: ['c'], size: 1, env: ['A=1', 'B=2'], hosts: 'n' });

    hosts.servers[0].addWorld(
      makeWorld([0, 0, 0], { index: 1, firstProc: 1, spawn: { parent: 0, ...request } }),
    );
    done({ kind: 'spawned', world: 1 });
    expect(parent.last()).to.eql({ cmd: 'spawn_result', rc: '0' });
    expect(hosts.connect(0, 3).send('cmd=get kvsname=job@2 key=PORT\n')).to.match(/ value=p\n$/);
    expect(parent.ask('get key=PORT')).to.include({ rc: '-1' });
  });

  it('returns a refused spawn to its caller, and tells the user why', () => {
    const hosts = new Hosts([0]);
    const reply = hosts.pmi1(0).send('mcmd=spawn\nnprocs=-1\nexecname=a\ntotspawns=1\nendcmd\n');
    expect(reply).to.contain('rc=-1');
    expect(hosts.eventsOf('help')[0].text).to.match(/a spawn failed: each program needs from 1 to/);
    expect(hosts.asked).to.eql([]);
  });

  describe('process mapping', () => {
    /** As clients read it: the triples over and over, until every rank has a node. */
    function expand(mapping, size) {
      const round = [...mapping.matchAll(/\((\d+),(\d+),(\d+)\)/g)].flatMap(([, first, nodes, each]) =>
        Array.from({ length: nodes * each }, (_, at) => Number(first) + Math.floor(at / each)),
      );
      return Array.from({ length: size }, (_, rank) => round[rank % round.length]);
    }

    it('numbers hosts densely, in the order of their first rank', () => {
      const property = fc.property(
        fc.array(fc.nat(4), { minLength: 1, maxLength: 40, size: 'max' }),
        (vpids) => {
          const order = [...new Set(vpids)];
          const nodes = expand(processMapping(compressLayout(vpids)), vpids.length);
          expect(nodes).to.eql(vpids.map((vpid) => order.indexOf(vpid)));
        },
      );
      fc.assert(property, { seed: 1, numRuns: 500 });
    });

    it('stays short for a million ranks, and is withheld when it cannot', () => {
      expect(processMapping([[0, 1e6, 1, 1e4, 100]])).to.equal('(vector,(0,10000,100))');
      expect(processMapping([[0, 1e6, 1, 1e4, 1]])).to.equal('(vector,(0,10000,1))');
      const scattered = Array.from({ length: 2000 }, (_, rank) => (rank * rank) % 97);
      expect(processMapping(compressLayout(scattered))).to.equal(undefined);
    });
  });
});

describe('PMI-2', () => {
  it('shares the store with PMI-1, doubles semicolons and echoes the thread', () => {
    const hosts = new Hosts([0, 1]);
    const [second, first] = [hosts.pmi2(0), hosts.pmi1(1)];
    second.ask('kvs-put;key=k;value=a;;b;;;');
    second.ask('kvs-fence;');
    first.ask('barrier_in');
    expect(first.ask('get key=k')).to.include({ value: 'a;b;' });
    expect(second.ask('kvs-get;thrid=0x1;jobid=;key=k;')).to.equal(
      'cmd=kvs-get-response;thrid=0x1;rc=0;found=TRUE;value=a;;b;;;',
    );
  });

  it('keeps node attributes on their node, and waits for one if asked', () => {
    const hosts = new Hosts([0, 0, 1]);
    const ranks = [0, 1, 2].map((rank) => hosts.pmi2(rank));
    expect(ranks[1].ask('info-getnodeattr;key=k;wait=TRUE;')).to.equal(undefined);
    ranks[0].ask('info-putnodeattr;key=k;value=v;');
    expect(ranks[1].replies.at(-1)).to.contain('found=TRUE;value=v;');
    for (const rank of ranks) rank.ask('kvs-fence;');
    expect(ranks[2].ask('info-getnodeattr;key=k;wait=FALSE;')).to.contain('found=FALSE;');
  });

  it('reads a spawn of two programs', () => {
    const hosts = new Hosts([0]);
    const programs = 'subcmd=a;maxprocs=2;argv0=x;subcmd=b;maxprocs=1;infokey0=wdir;infoval0=/d;';
    hosts.pmi2(0).ask(`spawn;ncmds=2;ppkey0=k;ppval0=v;${programs}`);
    const { apps, preput } = hosts.asked[0].request;
    expect(apps.map(({ argv, size, cwd }) => `${argv} ${size} ${cwd}`)).to.eql(['a,x 2 ', 'b 1 /d']);
    expect(preput).to.eql([['k', 'v']]);
  });

  it('lets the next program on the descriptor start again', () => {
    const hosts = new Hosts([0]);
    const client = hosts.pmi2(0);
    client.ask('finalize;');
    client.send('cmd=init pmi_version=1 pmi_subversion=1\n');
    expect(hosts.events.map(({ kind }) => kind)).to.eql(['initialized', 'finalized', 'initialized']);
  });
});
