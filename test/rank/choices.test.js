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
  frameLaneOf,
  lackOf,
  pairRails,
  settingsFor,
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

  it('passes over a default partition of which the port is a limited member', () => {
    expect(findPkey([0x7fff, 0x8005], 0, 'a port')).to.equal(1);
    expect(findPkey([0x7fff, 0], 0, 'a port')).to.equal(0);
  });

  const roce = (...cidrs) =>
    cidrs.map((cidr) => {
      const [address, bits] = cidr.split('/');
      return { ethernet: true, pkey: 0xffff, gid: v4(address), subnet: subnetOf(v4(address), Number(bits)) };
    });

  it('keeps routed rails beside a front-end port, and leaves out a stray port', () => {
    const host = (number, bits, count) =>
      roce(
        `192.168.0.${number}/24`,
        ...[0, 1, 2, 3].slice(0, count).map((rail) => `10.${rail}.${number}.0/${bits}`),
      );
    const pairs = (bits, count) => pairRails(host(1, bits, count), host(2, bits, count), false).join(' ');
    expect(pairs(31, 4)).to.equal('1,1 2,2 3,3 4,4 0,0');
    expect(pairs(26, 4)).to.equal('1,1 2,2 3,3 4,4 0,0');
    expect(pairs(31, 1)).to.equal('1,1 0,0');
    expect(pairs(24, 1)).to.equal('0,0');
  });

  describe('on InfiniBand', () => {
    let guids = 0;
    const port = (name, more) => {
      const gid = `fe80${String(++guids).padStart(28, '0')}`;
      return { name, ethernet: false, pkey: 0xffff, managerLid: 1, gid, subnet: subnetOf(gid, 64), ...more };
    };
    const pairs = (low, high) => pairRails(low, high, false).join(' ');

    it('does not join two fabrics that have the same prefix', () => {
      expect(pairs([port('a'), port('b')], [port('b')])).to.equal('1,0');
      expect(pairs([port('a'), port('b')], [port('b'), port('c')])).to.equal('1,0');
      expect(pairs([port('a')], [port('b', { managerLid: 7 })])).to.equal('');
    });

    it('joins hosts whose adapters have other names', () =>
      expect(pairs([port('a'), port('b')], [port('c'), port('d')])).to.equal('0,0 1,1'));

    it('joins a limited member only to a full one', () => {
      const limited = () => [port('a', { pkey: 0x7fff })];
      expect([pairs(limited(), limited()), pairs(limited(), [port('a')])]).to.eql(['', '0,0']);
    });
  });

  it('gives a lane the service level and the traffic class', () => {
    const params = { btl_openib_ib_service_level: 3, btl_openib_traffic_class: 106 };
    expect(settingsFor({}, {}, params)).to.include({ serviceLevel: 3, trafficClass: 106 });
  });

  it('passes over a device that has no shared receive queues', () => {
    expect(lackOf('mana_0', { maxReceives: 0 })).to.equal('mana_0 has no shared receive queues');
    expect(lackOf('mlx5_0', { maxReceives: 32_767 })).to.equal(undefined);
  });

  it("sends frames on the nearest adapter's rail, or else on the first", () => {
    expect(frameLaneOf([{ isNearest: false }, { isNearest: true }])).to.equal(1);
    expect(frameLaneOf([{ isNearest: false }, { isNearest: false }])).to.equal(0);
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
