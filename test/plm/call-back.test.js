import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { Switchboard } from '../../src/plm/call-back.ts';
import { connectTls, newKey } from '../../src/routed/tls.ts';

describe('the port that daemons call back to', () => {
  const dial = (port) => connect(port, '127.0.0.1').on('error', () => {});
  const closing = (socket) => new Promise((resolve) => socket.on('close', resolve));

  async function expecting(host) {
    const switchboard = new Switchboard();
    let stop;
    const call = new Promise((resolve) => (stop = switchboard.expect(host, resolve)));
    const [key, port] = (await switchboard.invitation()).split(' ');
    return { key, port, call, stop };
  }

  it('drops the oldest of too many silent callers, still takes a daemon, and then closes', async () => {
    const { key, port, call } = await expecting('node1');
    const silent = Array.from({ length: 300 }, () => dial(port));
    const closings = silent.map(closing);
    await Promise.race(closings);
    expect(silent.at(-1).destroyed).to.equal(false);
    const daemon = await connectTls(dial(port), key, 'node1');
    (await call).end('welcome');
    expect(String(await once(daemon, 'data'))).to.equal('welcome');
    await Promise.all([...closings, closing(daemon)]);
    expect((await once(dial(port), 'error'))[0].code).to.equal('ECONNREFUSED');
  });

  it('takes no caller with another key, or for a host that is not expected', async () => {
    const { key, port, call, stop } = await expecting('node1');
    const refusal = await connectTls(dial(port), newKey(), 'node1').catch((error) => error);
    expect(refusal).to.be.an('error');
    await closing((await connectTls(dial(port), key, 'node2')).on('error', () => {}).resume());
    expect(await Promise.race([call, 'nobody'])).to.equal('nobody');
    stop();
  });

  it('is not taken for a server that has a certificate in place of the key', async () => {
    const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=head -keyout - -out -';
    const pem = execFileSync('openssl', request.split(' '), { stdio: 'pipe' });
    const server = createServer({ key: pem, cert: pem }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const refusal = await connectTls(dial(server.address().port), newKey(), 'node1').catch((error) => error);
    server.close();
    expect(refusal.code).to.equal('DEPTH_ZERO_SELF_SIGNED_CERT');
  });
});
