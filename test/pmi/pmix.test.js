import { expect } from 'chai';
import { localityString } from '../../src/pmi/locality.ts';
import { Status, WILDCARD_RANK } from '../../src/pmi/pmix/constants.ts';
import { bytes, field, list, size, string, u16, u32, u8, value } from '../../src/pmi/pmix/encode.ts';
import { Hosts, infos, makeWorld, procs } from './hosts.js';

const yes = value.bool(true);
const scope = (number, data) => field(u8(number)) + field(u8(1) + bytes(data));
const commit = (client, text) => client.ask('commit', scope(1, `near ${text}`) + scope(2, `far ${text}`));
const fence = (client, values) => client.ask('fence', procs('job@1', WILDCARD_RANK) + infos(values));
const get = (client, rank, values) =>
  client.ask('get', field(string('job@1')) + field(u32(rank)) + infos(values));

function committed(vpids) {
  const hosts = new Hosts(vpids);
  const ranks = vpids.map((_, rank) => hosts.pmix(rank));
  ranks.forEach((client, rank) => commit(client, `rank ${rank}`));
  return { hosts, ranks };
}

describe('PMIx', () => {
  it('gives each reader the data for its scope, fetched once per host', () => {
    const { hosts, ranks } = committed([0, 0, 1, 1, 1]);
    expect(get(ranks[1], 0).body).to.contain('near rank 0').and.not.contain('far');
    for (const rank of [2, 3, 4])
      expect(get(ranks[rank], 0).body).to.contain('far rank 0').and.not.contain('near');
    expect(hosts.fetches).to.equal(1);
  });

  it('fetches nothing after a fence that collects, and gathers nothing in one that does not', () => {
    const { hosts, ranks } = committed([0, 1, 2]);
    for (const client of ranks) fence(client);
    expect(hosts.gatheredBytes).to.equal(0);
    for (const client of ranks) fence(client, { 'pmix.collect': yes });
    expect(get(ranks[2], 1).body).to.contain('far rank 1');
    expect(hosts.fetches).to.equal(0);
  });

  it('sends all the neighbours with the first that is asked for', () => {
    const { ranks } = committed([0, 0, 0, 1]);
    expect(get(ranks[0], 1).body.match(/rank \d/g)).to.eql(['rank 1', 'rank 2']);
    expect(get(ranks[0], 1).body.match(/rank \d/g)).to.eql(['rank 1']);
  });

  it("replaces another host's copy when a rank starts again", () => {
    const { hosts, ranks } = committed([0, 1]);
    get(ranks[1], 0);
    ranks[0].ask('finalize');
    const again = hosts.pmix(0);
    commit(again, 'again');
    for (const client of [again, ranks[1]]) fence(client);
    expect(get(ranks[1], 0).body).to.contain('far again');
  });

  describe('a get before the commit', () => {
    function waiting(values) {
      const hosts = new Hosts([0, 1, 1]);
      const readers = [hosts.pmix(1), hosts.pmix(2)];
      for (const reader of readers) expect(get(reader, 0, values)).to.equal(undefined);
      return { hosts, readers };
    }

    it('waits for it, and says so', () => {
      const { hosts, readers } = waiting();
      expect(hosts.events.at(-1)).to.include({ kind: 'note', text: 'the addresses of rank 0' });
      commit(hosts.pmix(0), 'late');
      for (const reader of readers) expect(reader.last().body).to.contain('far late');
      expect(hosts.fetches).to.equal(1);
    });

    it('fails when the rank ends', () => {
      const { hosts, readers } = waiting();
      hosts.servers[0].procEnded(0);
      expect(readers[0].last().status).to.equal(Status.notFound);
    });

    it('times out if asked to, and is answered only once', () => {
      const { hosts, readers } = waiting({ 'pmix.timeout': value.uint32(2) });
      expect(hosts.timers[0].milliseconds).to.equal(2000);
      hosts.timers[0].action();
      commit(hosts.pmix(0), 'late');
      expect(readers[0].last().status).to.equal(Status.timeout);
    });

    it('does not wait if it is immediate', () => {
      expect(get(new Hosts([0, 1]).pmix(1), 0, { 'pmix.immediate': yes }).status).to.equal(Status.notFound);
    });
  });

  it('matches a fence over a subset in any order, and refuses one that its caller is not in', () => {
    const { ranks } = committed([0, 1, 2]);
    expect(ranks[0].ask('fence', procs('job@1', 0, 2) + infos())).to.equal(undefined);
    expect(ranks[2].ask('fence', procs('job@1', 2, 0) + infos()).status).to.equal(Status.ok);
    for (const members of [procs('job@1', 0, 2), procs('job@1', 1, 3)])
      expect(ranks[1].ask('fence', members + infos()).status).to.equal(Status.badParameter);
  });

  describe('a get of a key that was not in the last commit', () => {
    const getKey = (client, rank, key, values) =>
      client.ask('get', field(string('job@1')) + field(u32(rank)) + infos(values) + field(string(key)));

    for (const [where, vpids] of Object.entries({ 'the same host': [0, 0], 'another host': [0, 1] })) {
      it(`waits for the commit that holds it, on ${where}`, () => {
        const { ranks } = committed(vpids);
        expect(getKey(ranks[1], 0, 'late')).to.equal(undefined);
        const replies = ranks[1].replies.length;
        commit(ranks[0], string('later'));
        expect(ranks[1].replies).to.have.length(replies);
        commit(ranks[0], string('late'));
        expect(ranks[1].last().body).to.contain(string('late'));
      });

      it(`gives up after two seconds, on ${where}`, () => {
        const { hosts, ranks } = committed(vpids);
        getKey(ranks[1], 0, 'late');
        expect(hosts.timers.map(({ milliseconds }) => milliseconds)).to.eql([2000]);
        hosts.timers[0].action();
        expect(ranks[1].last().body).to.contain('rank 0');
      });

      it(`gives up when the rank ends, on ${where}`, () => {
        const { hosts, ranks } = committed(vpids);
        expect(getKey(ranks[1], 0, 'late')).to.equal(undefined);
        hosts.servers[0].procEnded(0);
        expect(ranks[1].last().body).to.contain('rank 0');
      });
    }

    it("waits as long as the client's own time-out", () => {
      const { hosts, ranks } = committed([0, 1]);
      getKey(ranks[1], 0, 'late', { 'pmix.timeout': value.uint32(30) });
      expect(hosts.timers.map(({ milliseconds }) => milliseconds)).to.eql([30_000, 30_000]);
    });

    for (const key of ['btl.tcp.5.0', 'pmix.locstr'])
      it(`does not wait for ${key}, which never comes later`, () => {
        const { hosts, ranks } = committed([0, 1]);
        expect(getKey(ranks[1], 0, key).body).to.contain('far rank 0');
        expect([hosts.timers, hosts.fetches]).to.eql([[], 1]);
      });
  });

  it("refreshes this host's copy of a rank's data on request", () => {
    const { ranks } = committed([0, 1]);
    get(ranks[1], 0);
    commit(ranks[0], 'newer');
    expect(get(ranks[1], 0).body).to.contain('far rank 0');
    expect(ranks[1].ask('refresh', field(string('job@1')) + field(u32(0))).body).to.contain('far newer');
    expect(get(ranks[1], 0).body).to.contain('far newer');
  });

  it("times a fence out, and matches its caller's next fence with the others' first", () => {
    const { hosts, ranks } = committed([0, 1]);
    fence(ranks[0], { 'pmix.timeout': value.uint32(3) });
    expect(hosts.timers[0].milliseconds).to.equal(3000);
    hosts.timers[0].action();
    expect(ranks[0].last().status).to.equal(Status.timeout);
    expect(fence(ranks[0])).to.equal(undefined);
    expect(fence(ranks[1]).status).to.equal(Status.ok);
    expect(ranks[0].last().status).to.equal(Status.ok);
  });

  const spawnKeys = [
    [
      { 'pmix.mapby': 'node', 'pmix.bindto': 'none' },
      { mapBy: 'node', bindTo: 'none' },
    ],
    [{ 'pmix.ppr': '2:n' }, { mapBy: 'ppr:2:node' }],
    [
      { 'pmix.hostfile': 'hosts', 'pmix.prefix': '/opt/mpi' },
      { hostfile: 'hosts', prefix: '/opt/mpi' },
    ],
  ];
  for (const [keys, expected] of spawnKeys)
    it(`passes on a spawn's ${Object.keys(keys).join(' and ')}`, () => {
      const hosts = new Hosts([0]);
      const values = Object.fromEntries(Object.entries(keys).map(([key, text]) => [key, value.string(text)]));
      const app = string('a') + size(1) + string('a') + u32(0) + string('') + size(1) + size(0);
      hosts.pmix(0).ask('spawn', infos(values) + list([app]));
      expect(hosts.asked[0].request.apps[0]).to.include(expected);
    });

  it("hands a spawn the user's variables but not those that describe the parent", () => {
    const hosts = new Hosts([0], { oversubscribed: [[0, 0]] });
    hosts.servers[0].environment(hosts.world, {});
    const env = [
      'OMPI_PARENT_PORT=p',
      'OMPI_MCA_ess=pmi',
      'OMPI_MCA_mpi_yield_when_idle=1',
      'OMPI_MCA_pml=ob1',
    ];
    const int = (number) => u16(9) + u32(number);
    const app =
      string('a') + int(1) + string('a') + u32(4) + env.map(string).join('') + string('/d') + int(2) + int(0);
    const client = hosts.pmix(0);
    client.ask('spawn', infos() + list([app]));
    expect(hosts.asked[0].request.apps[0]).to.deep.include({
      argv: ['a'],
      cwd: '/d',
      size: 2,
      env: [env[0], env[3]],
    });
    hosts.asked[0].done({ kind: 'refused', reason: 'no free slots' });
    expect(client.last().status).to.equal(Status.error);
  });

  it('answers what it does not serve at once, and traces it', () => {
    const hosts = new Hosts([0]);
    const client = hosts.pmix(0);
    expect(client.ask('allocate').status).to.equal(Status.notSupported);
    expect(fence(client, { odd: u16(499) }).status).to.equal(Status.notSupported);
    expect(hosts.traced).to.include.members([
      'process 0: PMIx allocate is not supported',
      'process 0: PMIx fence with a value of type 499 is not supported',
    ]);
  });

  it('fails the job, naming the version, for a client that it cannot speak to', () => {
    const hosts = new Hosts([0]);
    expect(hosts.pmix(0, { version: '2.1.4', encoding: 'v21' }).isClosed).to.equal(true);
    expect(hosts.events).to.have.length(1);
    expect(hosts.eventsOf('protocol-error')[0].reason).to.match(/^uses PMIx "2.1.4" with encoding "v21"/);
  });

  it('drops a tool, and the job goes on', () => {
    const hosts = new Hosts([0]);
    expect([hosts.pmix(0, { flag: 3 }).isClosed, hosts.events]).to.eql([true, []]);
  });

  describe('clean-up', () => {
    const cases = [
      ['cleanupdir', '/tmp/job', Status.ok, false],
      ['cleanup', '/dev/shm/job/sm_segment.node0.0.1.0', Status.ok, false],
      ['cleanup', '/scratch/sm_segment.node0.0.1.0', Status.ok, true],
      ['cleanupdir', '/tmp', Status.notSupported, false],
      ['cleanupdir', '/tmp/job2', Status.notSupported, false],
      ['cleanupdir', '/scratch/sm_segment.x', Status.notSupported, false],
      ['cleanup', '/home/user/results', Status.notSupported, false],
      ['cleanup', '/tmp/job/../sm_segment.x', Status.notSupported, false],
      ['cleanup', 'here/sm_segment.x', Status.notSupported, false],
    ];
    for (const [kind, path, status, isRegistered] of cases)
      it(`${isRegistered ? 'registers' : 'does not register'} ${kind} ${path}`, () => {
        const hosts = new Hosts([0]);
        const reply = hosts
          .pmix(0)
          .ask('job control', list([]) + infos({ [`pmix.reg.${kind}`]: value.string(path) }));
        expect([reply.status, hosts.removed]).to.eql([status, isRegistered ? [path] : []]);
      });
  });

  it('describes where a rank is bound', () => {
    const core = (index) => ({
      cpus: [index, index + 8],
      package: index >> 2,
      numa: index >> 1,
      l3cache: index >> 2,
    });
    const topology = [0, 1, 2, 3, 4, 5, 6, 7].map(core);
    expect(localityString(topology, '5,13')).to.equal('SK1:L31:L25:L15:CR5:HT5,13:NM2');
    expect(localityString(topology, '3-4')).to.equal('SK0-1:L30-1:L23-4:L13-4:CR3-4:HT3-4:NM1-2');
  });
});

describe('wire-up environment', () => {
  const { servers } = new Hosts([0]);
  const crowded = makeWorld([0], { oversubscribed: [[0, 0]] });
  const shared = (world, given) => servers[0].environment(world, given).shared;

  it('yields when idle only on a host that has more ranks than cores', () => {
    expect(shared(crowded, {})).to.include({ OMPI_MCA_mpi_yield_when_idle: '1' });
    expect(shared(makeWorld([0]), {})).not.to.have.property('OMPI_MCA_mpi_yield_when_idle');
  });

  it("leaves a user's tunable alone under any of its names, but replaces an outer job's identity", () => {
    const given = {
      OMPI_MCA_mpi_yield_when_idle: '0',
      OMPI_MCA_btl_vader_backing_directory: '/x',
      PMI_SIZE: '9',
    };
    expect(shared(crowded, given))
      .to.include({ PMI_SIZE: '1' })
      .and.not.have.any.keys('OMPI_MCA_mpi_yield_when_idle', 'OMPI_MCA_btl_sm_backing_directory');
  });
});
