// Which transport, address, GID, P_Key and rail is used, and who is let in.

import { expect } from 'chai';
import { partnerIn } from '../../src/rank/check-links/report.ts';
import { filterOf } from '../../src/rank/transport/name-list.ts';
import { addressesToDial, addressesToListenOn } from '../../src/rank/transport/tcp/addresses.ts';
import * as handshake from '../../src/rank/transport/tcp/handshake.ts';
import {
  addressOfGid,
  chooseGid,
  findPkey,
  pairRails,
  subnetOf,
} from '../../src/rank/transport/verbs/rails.ts';
import { wantedTransports } from '../../src/rank/transport/wanted.ts';
import { lookUp, publish } from '../../src/rank/wire-up/modex.ts';

describe('the btl parameter', () => {
  for (const [btl, states] of [
    ['', 'allowed allowed allowed'],
    ['self, vader,tcp,', 'required excluded required'],
    ['^openib', 'allowed excluded allowed'],
    ['^uct,ofi', 'allowed allowed allowed'],
  ])
    it(`reads "${btl}"`, () => expect(Object.values(wantedTransports(btl)).join(' ')).to.equal(states));

  it('refuses a ^ inside the list', () =>
    expect(() => wantedTransports('tcp,^sm')).to.throw('goes at the start'));
});

describe('TCP', () => {
  const interfaces = {
    lo: [{ address: '127.0.0.1' }, { address: '::1' }],
    eth0: [{ address: '10.1.2.3' }, { address: 'fe80::1' }, { address: 'fd00::3' }],
    docker0: [{ address: '172.17.0.1' }],
  };
  const listen = (include, exclude = '', oneHost = false) =>
    addressesToListenOn(
      interfaces,
      filterOf({ btl_tcp_if_include: include, btl_tcp_if_exclude: exclude }, 'btl_tcp_if'),
      oneHost,
    );

  it('listens by name or subnet, and for one host on loopback alone', () => {
    expect(listen('eth0')).to.eql(['10.1.2.3', 'fd00::3']);
    expect(listen('10.1.0.0/16,ib0')).to.eql(['10.1.2.3']);
    expect(listen('', 'lo,docker0,10.0.0.0/8')).to.eql(['fd00::3']);
    expect(listen('', '', true)).to.eql(['127.0.0.1']);
    expect(() => listen('10.1/16')).to.throw('"10.1/16" is not a subnet');
    expect(() => listen('eth0', 'lo')).to.throw('not both');
  });

  it('dials no address that would lead back to this host', () => {
    const theirs = ['127.0.0.1', '172.17.0.1', '10.1.2.4'].map((address) => [address, 5000]);
    expect(addressesToDial(theirs, interfaces, false)).to.eql([['10.1.2.4', 5000]]);
  });

  it('admits only the key, and no replay', () => {
    const [key, other] = [handshake.newKey(), handshake.newKey()];
    const greeting = handshake.greet(key);
    const answer = handshake.answerGreeting(key, greeting, 7);
    expect(handshake.checkAnswer(key, greeting, answer)).to.equal(7);
    expect(handshake.checkConfirmation(key, answer, handshake.confirm(key, answer))).to.equal(true);
    expect(handshake.answerGreeting(other, greeting, 7)).to.equal(undefined);
    expect(handshake.checkAnswer(key, handshake.greet(key), answer)).to.equal(undefined);
    expect(handshake.checkAnswer(key, greeting, Buffer.concat([Buffer.of(8), answer.subarray(1)]))).to.equal(
      undefined,
    );
    expect(handshake.checkConfirmation(key, answer, handshake.confirm(other, answer))).to.equal(false);
  });
});

describe('verbs', () => {
  const v4 = (address) =>
    `00000000000000000000ffff${Buffer.from(address.split('.').map(Number)).toString('hex')}`;
  const LINK_LOCAL = 'fe800000000000000202c9fffe000001';
  const table = [LINK_LOCAL, LINK_LOCAL, v4('10.0.0.1'), v4('10.0.0.1')].map((gid, index) => ({
    index,
    gid: Buffer.from(gid, 'hex'),
    type: `RoCE v${1 + (index % 2)}`,
  }));

  it('picks the routable RoCE v2 GID, unless told otherwise', () => {
    expect([-1, 1].map((wanted) => chooseGid(table, wanted, 'a port').index)).to.eql([3, 1]);
    expect(() => chooseGid(table, 9, 'a port')).to.throw(
      /no GID at btl_openib_gid_index 9, only .* 3 \(10.0.0.1, RoCE v2\)/,
    );
    expect(addressOfGid(table[0].gid)).to.equal('fe80::202:c9ff:fe00:1');
  });

  it('finds a P_Key with or without its membership bit, and prefers full membership', () => {
    expect(
      [0, 0x8001, 0x0001, 0x8002].map((pkey) => findPkey([0xffff, 0x0001, 0x8001, 0x0002], pkey, 'a port')),
    ).to.eql([0, 2, 2, 3]);
    expect(() => findPkey([0xffff, 0], 0x8000, 'a port')).to.throw('not in partition 0x8000');
  });

  it('joins rails by subnet, else in order, and never by an address that both hosts have', () => {
    const rails = (...addresses) =>
      addresses.map((address) => ({
        ethernet: true,
        pkey: 0xffff,
        gid: v4(address),
        subnet: subnetOf(v4(address), 24),
      }));
    const pairs = (low, high, sameMachine = false) => pairRails(low, high, sameMachine).join(' ');
    expect(pairs(rails('10.0.0.1', '10.0.1.1'), rails('10.0.1.2', '10.0.0.2'))).to.equal('0,1 1,0');
    expect(pairs(rails('10.0.0.1', '10.0.1.1'), rails('10.1.0.2', '10.1.1.2'))).to.equal('0,0 1,1');
    expect(pairs(rails('10.0.0.1', '10.0.1.1'), rails('10.0.0.1', '10.0.1.2'))).to.equal('1,1');
    expect(pairs(rails('10.0.0.1'), rails('10.0.0.1'), true)).to.equal('0,0');
    expect(pairs(rails('10.0.0.1'), [{ ...rails('10.0.0.2')[0], pkey: 0x8001 }])).to.equal('');
  });
});

describe('wire-up', () => {
  it("fits a card of any length into PMI's values", () => {
    const values = new Map();
    const store = { put: (key, value) => values.set(key, value), get: (key) => values.get(key) };
    for (const length of [0, 747, 748, 749, 5000]) {
      publish(store, 'card', ' '.repeat(length));
      expect(lookUp(store, 'card')).to.equal(' '.repeat(length));
    }
    for (const value of values.values()) expect(value).to.match(/^[^\s=]{1,1023}$/);
  });
});

describe('the link check', () => {
  for (const size of [4, 7])
    it(`has each of ${size} ranks meet each other once`, () => {
      const all = Array.from({ length: size }, (_, index) => index);
      for (const rank of all) {
        expect(all.map((round) => partnerIn(round, rank, size))).to.have.members(all);
        for (const round of all) expect(partnerIn(round, partnerIn(round, rank, size), size)).to.equal(rank);
      }
    });
});
