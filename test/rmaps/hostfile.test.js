import { expect } from 'chai';
import { UserError } from '../../src/core/user-error.ts';
import { hostsOf } from '../../src/rmaps/index.ts';
import { hostsIn, parse } from './plan.js';

const withFile = (hosts) => ({ files: { hosts } });
const addressesOf = (line, options) => hostsOf(parse(`${line} prog`, options).request.placement);

describe('a hostfile', () => {
  for (const [form, text] of Object.entries({
    clean: 'a slots=3\nb slots=1\n',
    "Hydra's form": 'a:3\nb:1\n',
    'spaces round a colon': 'a : 3\nb: 1\n',
    'a line for each slot': 'a\nb slots=1\na\na\n',
    'CRLF and a byte-order mark': '\ufeffa slots=3\r\nb slots=1\r\n',
    'two such files joined': '\ufeffa slots=3\r\n\ufeffb slots=1\r\n',
    'bare CRs': 'a slots=3\rb slots=1\r',
    'no last newline': 'a slots=3\nb slots=1',
    'comments and blank lines':
      '# rack 1\n\n a slots=3 # big\n\t\nb slots=1// small\n// end\n  # c slots=9\n',
    'any spacing and case': '\ta\t SLOTS = 3 \nb\u00a0Slots =1\u00a0\n',
    'other keys for slots': 'a cpu=3\nb max-slots=1\n',
    'commas between keys': 'a slots=3, max_slots=4\nb slots=1,max_slots=1\n',
    'an excluded host': 'a slots=3\nc slots=9\nb slots=1\n^c\n',
    'a host with no slots': 'c slots=0\na slots=3\nb slots=1\n',
  }))
    it(`is read with ${form}`, () =>
      expect(hostsIn('--hostfile hosts prog', withFile(text))).to.equal('a a a b'));

  it('takes users, ports, ranges and every form of IPv6 address, and shortens no name', () => {
    const text =
      'me@a.example.org port=2222\nn[09-10] user=you\n[::1]\n[fe80::1%eth0]:2\n2001:db8::8 slots=1\n::ffff:10.0.0.1\n';
    expect(addressesOf('--hostfile hosts', withFile(text))).to.deep.equal([
      { name: 'a.example.org', user: 'me', port: 2222 },
      { name: 'n09', user: 'you' },
      { name: 'n10', user: 'you' },
      ...['::1', 'fe80::1%eth0', '2001:db8::8', '::ffff:10.0.0.1'].map((name) => ({ name })),
    ]);
    expect(hostsIn('-H [::1]:1,fe80::2,n[1,3]:2 prog')).to.equal('::1 fe80::2 n1 n1 n3 n3');
  });

  it('keeps apart two ports of one name', () => {
    expect(addressesOf('--hostfile hosts', withFile('a port=1\na port=2\na port=1\n'))).to.have.length(2);
  });

  for (const [line, reason] of [
    ['b slots=x', 'slots must be a whole number'],
    ['b slots=-1', 'slots must be a whole number'],
    ['b slots=2.5', 'slots must be a whole number'],
    ['b slots=2,5', 'unexpected "5"'],
    ['b slots=', 'slots must be a whole number'],
    ['b slots=99999999999', 'from 0 to 65535'],
    ['b 4', 'write slots=4'],
    ['b,4', 'write slots=4'],
    ['b c', 'unexpected "c"'],
    ['b slotz=2', 'unexpected "slotz=2"'],
    ['b slots=2 slots=3', 'repeats a key'],
    ['b:2 slots=3', 'disagrees'],
    ['b slots=3 max_slots=2', 'less than'],
    ['b port=0', 'port must be'],
    ['b:2:3', 'is not a host'],
    ['ssh://b', '"ssh://b" is not a host'],
    ['[::1', 'is not a host'],
    ['slots=2', 'is not a host name'],
    ['-oProxyCommand', 'is not a host name'],
    ['-l@b', 'is not a user name'],
    ['b;date', 'is not a host name'],
    ['$(date)', 'is not a host name'],
    ['../b', 'is not a host name'],
    ['b\u200b', 'is not a host name'],
    ['n[1-99999999999]', 'more than 100000 hosts'],
  ]) {
    it(`is refused at the line "${line}"`, () => {
      const read = () => parse('--hostfile hosts prog', withFile(`# hosts\r\na\r\n${line}\r\n`));
      expect(read)
        .to.throw(UserError, /^hostfile hosts, line 3: /)
        .with.property('message')
        .that.includes(reason);
    });
  }

  it('is refused if it is empty, absent, a directory, not text or endless', () => {
    const read = (path, text) => () => parse(`--hostfile ${path} prog`, withFile(text ?? ''));
    expect(read('hosts', '# none\n')).to.throw('hostfile hosts names no host');
    expect(read('absent')).to.throw(/^cannot read hostfile absent: no such file or directory$/);
    expect(read('/')).to.throw('cannot read hostfile /: illegal operation on a directory');
    expect(read('hosts', Buffer.from('\ufeffa\n', 'utf16le'))).to.throw('save it as UTF-8');
    expect(read('/dev/zero')).to.throw('not plain text');
    expect(read('hosts', 'a[1-60000]\nb[1-60000]\n')).to.throw('at most 100000 hosts');
  });
});
