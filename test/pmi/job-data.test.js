// What a PMIx client is told of its job, at the start and when it asks.

import { expect } from 'chai';
import { MAX_QUERY_KEYS } from '../../src/pmi/limits.ts';
import { Status, Type } from '../../src/pmi/pmix/constants.ts';
import { field, info, list, proc, size, status, string, u32, value } from '../../src/pmi/pmix/encode.ts';
import { Hosts, infos, makeWorld, procs } from './hosts.js';

const pair = (key, encoded) => string(key) + encoded;
const jobDataOf = (hosts) => hosts.pmix(0).ask('job data').body;
const app = (size, ...argv) => ({ argv, cwd: '/work', env: [], searchPath: [], size });
const largeJob = (hostCount, perHost) =>
  new Hosts([0], { size: hostCount * perHost, layout: [[0, hostCount * perHost, 0, hostCount, perHost]] });

function getNow(client, rank, key) {
  const immediate = infos({ 'pmix.immediate': value.bool(true) });
  return client.ask('get', field(string('job@1')) + field(u32(rank)) + immediate + field(string(key))).body;
}

/** Ranks 0 and 2 are on node0 and rank 1 on node1. They have spawned one child, on node2. */
function withChild() {
  const hosts = new Hosts([0, 1, 0]);
  hosts.servers[0].addWorld(makeWorld([2], { index: 1, firstProc: 3, apps: [app(1, 'child', '-x')] }));
  return hosts;
}

describe('PMIx job data', () => {
  it("grows only by a host's name with each host of a large world, however many ranks that has", () => {
    for (const perHost of [10, 100]) {
      const [fewer, more] = [8000, 9000].map((count) => jobDataOf(largeJob(count, perHost)).length);
      expect(more - fewer).to.equal(1000 * ',node9999'.length);
    }
    expect(jobDataOf(largeJob(10_000, 100)).length).to.be.below(120_000);
  });

  it('tells a rank of a million where another is, when it asks', () => {
    const client = largeJob(10_000, 100).pmix(0);
    expect(getNow(client, 999_999, 'any')).to.contain(pair('pmix.hname', value.string('node9999')));
  });

  it("lists the hosts, each one's ranks, and the processes here", () => {
    expect(jobDataOf(withChild()))
      .to.contain(pair('pmix.nlist', value.string('node0,node1')))
      .and.contain(info('pmix.lpeers', value.string('0,2')))
      .and.contain(info('pmix.lpeers', value.string('1')))
      .and.contain(info('pmix.lprocs', value.array(Type.proc, [proc('job@1', 0), proc('job@1', 2)])));
  });

  it('describes each part of the command', () => {
    expect(jobDataOf(new Hosts([0, 0, 0], { apps: [app(1, 'a'), app(2, 'b', 'c')] })))
      .to.contain(info('pmix.app.argv', value.string('b c')))
      .and.contain(info('pmix.app.size', value.uint32(2)))
      .and.contain(pair('OMPI_APP_SIZES', value.string('1 2')))
      .and.contain(pair('OMPI_FIRST_RANKS', value.string('0 1')));
  });

  it('says whether the ranks were dealt by node', () => {
    expect(jobDataOf(new Hosts([0, 1, 0, 1]))).to.contain(pair('pmix.mapby', value.string('BYNODE')));
    expect(jobDataOf(new Hosts([0, 0, 1, 1]))).to.contain(pair('pmix.mapby', value.string('BYSLOT')));
  });

  it("gives a remote rank's numbers on request", () => {
    const client = new Hosts([0, 1, 1, 1], { apps: [app(2, 'a'), app(2, 'b')] }).pmix(0);
    expect(getNow(client, 3, 'pmix.lrank'))
      .to.contain(pair('pmix.lrank', value.uint16(2)))
      .and.contain(pair('pmix.appnum', value.uint32(1)))
      .and.contain(pair('pmix.apprank', value.rank(1)));
  });
});

describe('PMIx queries', () => {
  function query(keys, qualifiers = [], hosts = withChild()) {
    const encoded = u32(keys.length) + keys.map(string).join('') + size(qualifiers.length);
    return hosts.pmix(0).ask('query', list([encoded + qualifiers.join('')]));
  }
  const inWorld = (name) => [info('pmix.nspace', value.string(name))];

  it('name the worlds, and no process sets', () => {
    const answers = [
      info('pmix.qry.ns', value.string('job@1,job@2')),
      info('pmix.qry.psetnum', value.size(0)),
    ];
    expect(query(['pmix.qry.ns', 'pmix.qry.psetnum']).body).to.equal(status(Status.ok) + list(answers));
  });

  it("give one world's command line", () => {
    expect(query(['pmix.qry.nsinfo'], inWorld('job@2')).body)
      .to.contain('child -x')
      .and.not.contain('job@1');
    expect(query(['pmix.qry.nsinfo'], inWorld('other')).status).to.equal(Status.notFound);
  });

  it('say when some or all of the keys are not served', () => {
    expect(query(['pmix.qry.mem', 'pmix.qry.ns']).status).to.equal(Status.partialSuccess);
    expect(query(['pmix.qry.mem']).status).to.equal(Status.notSupported);
  });

  it('fail a client that asks for too many keys at once', () => {
    const hosts = withChild();
    query(Array(MAX_QUERY_KEYS + 1).fill('pmix.qry.ns'), [], hosts);
    expect(hosts.eventsOf('protocol-error')[0].reason).to.contain('a query of more than 100 keys');
  });

  it('resolve the hosts of one world or of all', () => {
    const client = withChild().pmix(0);
    const resolve = (name) => client.ask('resolve nodes', field(string(name)));
    expect(resolve('job@2').body).to.equal(status(Status.ok) + field(string('node2')));
    expect(resolve('').body).to.equal(status(Status.ok) + field(string('node0,node1,node2')));
    expect(resolve('other').status).to.equal(Status.invalidNamespace);
  });

  it('resolve the ranks on a host, in a large world too', () => {
    const client = largeJob(10_000, 2).pmix(0);
    const resolve = (host) => client.ask('resolve peers', field(string(host)) + field(string('job@1'))).body;
    expect(resolve('node7')).to.equal(status(Status.ok) + procs('job@1', 14, 15));
    expect(resolve('')).to.equal(status(Status.ok) + procs('job@1', 0, 1));
    expect(resolve('elsewhere')).to.equal(status(Status.ok) + list([]));
  });
});
