// Hydra's and Intel MPI's options through bin/mpirun, on this host.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { ranks } from '../support/job.js';
import { mpirun, shell, useScratch } from '../support/run.js';

describe("mpirun in other launchers' words", () => {
  const scratch = useScratch();

  it('says with -v whose reading it took', async () => {
    const { stderr } = await mpirun(['-v', '-genv', 'A', '1', 'true']);
    expect(stderr).to.contain('reading the command line as Hydra does, since the line has -genv');
  });

  it('lets ranks exit 0 without finalizing only as Hydra does', async () => {
    const program = ['-n', '2', ...ranks('init; barrier')];
    expect(await mpirun(['-genvall', ...program])).to.include({ status: 0, stderr: '' });
    expect((await mpirun(program)).status).to.equal(1);
  });

  it('lets the other ranks finish under -disable-auto-cleanup, and prints all exit codes', async () => {
    const first = `${scratch.path}/first`;
    const script = `if [ $rank = 0 ]; then echo $$ >${first}; exit 3; fi
      until [ -s ${first} ] && [ ! -e /proc/$(cat ${first}) ]; do sleep 0.01; done; sleep 0.2; echo survived`;
    const { status, stdout } = await mpirun([
      '-disable-auto-cleanup',
      '-print-all-exitcodes',
      '-n',
      '2',
      ...ranks(script),
    ]);
    expect(stdout).to.match(/^survived\n.*\] 768,0\n$/s);
    expect(status).to.equal(3);
  });

  it('prints the rank map', async () => {
    const { stdout } = await mpirun(['-print-rank-map', '-hosts', hostname(), '-n', '3', 'true']);
    expect(stdout.trim()).to.equal(`(${hostname()}:0,1,2)`);
  });

  it('runs the ranks that -gtool and -gtoolfile name under their tools', async () => {
    writeFileSync(`${scratch.path}/tools`, '# the last one\r\nenv TOOL=c:3\r\n');
    const tools = ['-gtool', 'env "TOOL=a a":0;env TOOL=b:0-1', '-gtoolfile', `${scratch.path}/tools`];
    const { lines } = await mpirun([...tools, '-n', '4', ...ranks('echo $rank ${TOOL-none}')]);
    expect(lines).to.deep.equal(['0 a a', '1 b', '2 none', '3 c']);
  });

  it("keeps a site's I_MPI_PMI_LIBRARY from the ranks", async () => {
    const env = { I_MPI_PMI_LIBRARY: '/usr/lib64/libpmi.so' };
    const { stdout } = await mpirun(['-n', '1', ...ranks('echo ${I_MPI_PMI_LIBRARY-unset}')], { env });
    expect(stdout).to.equal('unset\n');
  });

  it('gives a local rank an argument like <(command)', async () => {
    const { stdout, status } = await shell('"$0" -n 1 cat <(echo one) <(echo two)');
    expect({ stdout, status }).to.deep.equal({ stdout: 'one\ntwo\n', status: 0 });
  });

  it('runs --map-by dist where the device is absent, and shows its progress', async () => {
    const { status, stderr } = await mpirun([
      '--map-by',
      'dist:span',
      '--mca',
      'rmaps_dist_device',
      'mlx5_9',
      '--show-progress',
      '-n',
      '2',
      'true',
    ]);
    expect(stderr).to.contain('mapping by slot').and.contain('1 of 1 daemons are up');
    expect(status).to.equal(0);
  });
});
