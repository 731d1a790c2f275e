// Whatever a client sends, the server neither throws nor grows without bound: at worst it fails that client.

import { expect } from 'chai';
import fc from 'fast-check';
import { MAX_FRAME_BYTES, MAX_LINE_BYTES, MAX_PENDING_REQUESTS } from '../../src/pmi/limits.ts';
import { COMMANDS, Type, WILDCARD_RANK } from '../../src/pmi/pmix/constants.ts';
import { bytes, field, list, size, string, u16, u32, u8, value } from '../../src/pmi/pmix/encode.ts';
import { Hosts, infos, pmi2Message, pmixHandshake, pmixMessage, procs } from './hosts.js';

const RUNS = { seed: 20270102, numRuns: 1500 };
const everyone = procs('job@1', WILDCARD_RANK);
const someInfos = infos({ 'pmix.wait': value.bool(true), name: value.infos({ inner: value.string('x') }) });
const app = string('a') + size(1) + string('a') + u32(1) + string('A=1') + string('/') + size(1) + size(0);

const PMIX_BODIES = {
  'job data': '',
  commit: field(u8(2)) + field(u8(1) + bytes('data')),
  fence: everyone + someInfos,
  get: field(string('job@1')) + field(u32(1)) + someInfos + field(string('key')),
  refresh: field(string('job@1')) + field(u32(1)),
  query: list([u32(1) + string('pmix.qry.nsinfo') + size(0)]),
  'resolve peers': field(string('node0')) + field(string('job@1')),
  'resolve nodes': field(string('job@1')),
  publish: field(u32(0)) + someInfos,
  lookup: field(u32(0)) + field(size(1)) + field(string('name')) + someInfos,
  spawn: someInfos + list([app]),
  connect: everyone + someInfos,
  log: field(u32(0) + u32(0)) + infos({ 'pmix.log.stderr': value.string('text') }) + infos(),
  'job control': everyone + infos({ 'pmix.reg.cleanup': value.string('/tmp/job/x') }),
  'group construct': field(string('group')) + everyone + someInfos,
  abort: field(u32(1)) + field(string('why')) + everyone,
};

const PMI2_BODIES = [
  'fullinit;pmirank=0;',
  'kvs-put;key=k;value=v;;w;',
  'kvs-fence;thrid=1;',
  'kvs-get;jobid=job@1;key=k;',
  'info-getnodeattr;key=k;wait=TRUE;',
  'name-lookup;name=n;',
  'spawn;ncmds=1;ppkey0=k;ppval0=v;subcmd=a;maxprocs=1;argv0=x;infokey0=wdir;infoval0=/;',
  'finalize;',
];

const PMI1_LINES =
  'cmd=init pmi_version=1 pmi_subversion=1\ncmd=put kvsname=job@1 key=k value=v\ncmd=barrier_in group=0,1:3\n' +
  'cmd=get kvsname=job@1 key=PMI_process_mapping\ncmd=publish_name service=s port=p\n' +
  'mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=1\narg1=x\ninfo_key_0=env\ninfo_val_0=A=1\nendcmd\ncmd=finalize\n';

/** A sound conversation in each protocol, and how its client connects. */
const CONVERSATIONS = {
  PMIx: [
    undefined,
    pmixHandshake('job@1', 0) +
      Object.entries(PMIX_BODIES)
        .map((entry) => pmixMessage(...entry))
        .join(''),
  ],
  'PMI-1': [0, PMI1_LINES],
  'PMI-1 on the port': [undefined, `cmd=initack kvsname=job@1 pmiid=0\n${PMI1_LINES}`],
  'PMI-2': [0, `cmd=init pmi_version=2 pmi_subversion=0\n${PMI2_BODIES.map(pmi2Message).join('')}`],
};

const noise = fc.oneof(
  fc.uint8Array({ maxLength: 6 }).map((array) => String.fromCharCode(...array)),
  fc.constantFrom('\xff\xff\xff\xff', '\0\0\0\0', '\x7f\xff\xff\xff', '\n', ' ', '=', ';', '-1', '999999'),
);

/** The text with a few stretches overwritten, inserted or cut out. */
const damaged = (text) =>
  fc
    .array(fc.tuple(fc.nat(text.length), noise, fc.option(fc.nat(8))), { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.reduce(
        (old, [at, added, cut]) => old.slice(0, at) + added + old.slice(at + (cut ?? added.length)),
        text,
      ),
    );

function expectOrderlyOutcome(hosts, client) {
  const errors = hosts.eventsOf('protocol-error');
  expect(errors.length).to.be.at.most(client.isClosed ? 1 : 0);
  for (const { proc, reason } of errors) {
    expect(proc).to.equal(0);
    expect(reason).to.match(/^[ -~]{20,300}$/);
  }
  if (client.isClosed && errors.length === 0)
    expect(hosts.traced.at(-1)).to.match(/^dropped a connection that /);
  // The host's other rank is still served.
  expect(hosts.pmi1(1).ask('get_universe_size')).to.include({ size: '2' });
}

describe('malformed PMI input', () => {
  for (const [name, [proc, text]] of Object.entries(CONVERSATIONS)) {
    function converse(chunks) {
      const hosts = new Hosts([0, 0]);
      const client = hosts.connect(0, proc);
      for (const chunk of chunks) client.send(chunk);
      return { hosts, client };
    }

    it(`${name}: the same answers however the bytes are split`, () => {
      const whole = converse([text]).client;
      expect([whole.isClosed, whole.replies.length > 3]).to.eql([false, true]);
      expect(converse([...text]).client.replies).to.eql(whole.replies);
    });

    it(`${name}: a damaged conversation fails only its own client, with a clear reason`, () => {
      let failures = 0;
      const property = fc.property(damaged(text), fc.nat(text.length), (input, split) => {
        const { hosts, client } = converse([input.slice(0, split), input.slice(split)]);
        failures += client.isClosed;
        expectOrderlyOutcome(hosts, client);
      });
      fc.assert(property, RUNS);
      expect(failures).to.be.above(RUNS.numRuns / 10);
    });
  }

  it('PMIx: a damaged body in a sound frame, under any command', () => {
    const body = fc.constantFrom(...Object.values(PMIX_BODIES)).chain(damaged);
    const own = fc
      .constantFrom(...Object.keys(PMIX_BODIES))
      .chain((command) => fc.tuple(fc.constant(command), damaged(PMIX_BODIES[command])));
    const property = fc.property(fc.oneof(own, fc.tuple(fc.constantFrom(...COMMANDS), body)), (message) => {
      const hosts = new Hosts([0, 0]);
      const client = hosts.pmix(0);
      client.send(pmixMessage(...message));
      expectOrderlyOutcome(hosts, client);
    });
    fc.assert(property, { ...RUNS, numRuns: 4000 });
  });
});

describe('oversized PMI input', () => {
  const repeatUntilClosed = (client, limit, message) => {
    for (let count = 0; count <= limit && !client.isClosed; count++) client.send(message(count));
  };
  const fenceWith = (payload) => (hosts) => hosts.pmix(0).ask('fence', everyone + infos({ key: payload }));
  const nested = (depth) => (depth === 0 ? value.bool(true) : value.infos({ key: nested(depth - 1) }));
  const kibibyte = 'x'.repeat(1024);

  const cases = {
    'a line of more than 1 MiB': (hosts) =>
      repeatUntilClosed(hosts.pmi1(0), MAX_LINE_BYTES / 1024, () => kibibyte),
    'a spawn request of more than 1 MiB': (hosts) =>
      repeatUntilClosed(hosts.pmi1(0), 2000, () => `mcmd=spawn\narg1=${kibibyte}\ntotspawns=1e9\nendcmd\n`),
    'more than 16 MiB of keys and values': (hosts) =>
      repeatUntilClosed(hosts.pmi1(0), 16_384, (count) => `cmd=put key=${count} value=${kibibyte}\n`),
    'more than 10000 requests that wait': (hosts) =>
      repeatUntilClosed(hosts.pmi2(0), MAX_PENDING_REQUESTS, () =>
        pmi2Message('info-getnodeattr;key=k;wait=TRUE;'),
      ),
    'where the limit is 16 MiB': (hosts) =>
      hosts.pmix(0).send(u32(0) + u32(0) + u32(MAX_FRAME_BYTES + 1) + u32(0)),
    'nested too deeply': fenceWith(nested(20)),
    'more than 500000 elements': fenceWith(u16(Type.array) + u16(Type.bool) + size(1e6) + '\0'.repeat(1e6)),
    'a message that ends too early': fenceWith(u16(Type.bytes) + size(2 ** 50)),
  };
  for (const [reason, send] of Object.entries(cases))
    it(`is refused with "${reason}"`, () => {
      const hosts = new Hosts([0, 0]);
      send(hosts);
      const errors = hosts.eventsOf('protocol-error');
      expect(errors).to.have.length(1);
      expect(errors[0].reason).to.contain(reason);
    });

  it('does not count a value against the limit once it is replaced', () => {
    const client = new Hosts([0]).pmi1(0);
    repeatUntilClosed(client, 40, () => `cmd=put key=k value=${kibibyte.repeat(1000)}\n`);
    expect(client.isClosed).to.equal(false);
  });
});
