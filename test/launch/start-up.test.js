// The two ways in which Node starts a command: from a snapshot, and from a code cache.

import { expect } from 'chai';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { ROOT, run, useScratch } from '../support/run.js';

describe('starting mpirun', () => {
  const scratch = useScratch();
  const snapshot = (name) => `${scratch.path}/dist/daemon/snapshot/${name}`;

  before(() => run(['cp', '-a', `${ROOT}/bin`, `${ROOT}/dist`, scratch.path]));

  /** The file that Node was started on. */
  async function startedFrom() {
    const { status, stdout, stderr } = await run([
      'bash',
      '-x',
      `${scratch.path}/bin/mpirun`,
      '-np',
      '2',
      'echo',
      'ran',
    ]);
    expect({ status, stdout }).to.eql({ status: 0, stdout: 'ran\nran\n' });
    return /exec \S+\/shepherd run .*\/(mpirun.blob|start.cjs)/.exec(stderr)[1];
  }

  it('says under -v which way it took', async () => {
    const trace = async () => (await run([`${scratch.path}/bin/mpirun`, '-v', '-np', '1', 'true'])).stderr;
    expect(await trace()).to.contain(`Node.js ${process.version} started from its start-up snapshot`);
    renameSync(snapshot('fits.sh'), snapshot('aside'));
    expect(await trace()).to.contain('started from its code cache, since no snapshot fits');
    renameSync(snapshot('aside'), snapshot('fits.sh'));
  });

  it('uses the snapshot only with the CPU and the Node that made it', async () => {
    expect(await startedFrom()).to.equal('mpirun.blob');
    const original = `${ROOT}/dist/daemon/snapshot`;
    for (const record of ['cpu', 'node-time', 'node']) {
      rmSync(snapshot(record));
      writeFileSync(snapshot(record), 'another\n');
      expect(await startedFrom(), record).to.equal('start.cjs');
      await run(['cp', '-a', '--remove-destination', `${original}/${record}`, snapshot(record)]);
    }
  });
});
