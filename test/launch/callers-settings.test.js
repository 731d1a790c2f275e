// The caller's variables and limits are meant for the ranks, and must not break our own processes.

import { expect } from 'chai';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { compileC, MPIRUN, mpirun, ROOT, run, shell, start, useScratch } from '../support/run.js';

describe("the caller's settings", () => {
  const scratch = useScratch();
  const folder = (name) => {
    mkdirSync(`${scratch.path}/${name}`);
    return `${scratch.path}/${name}`;
  };

  it('include a library that would break Node, which reaches only the ranks', async () => {
    const LD_LIBRARY_PATH = folder('old');
    compileC('', `${LD_LIBRARY_PATH}/libstdc++.so.6`, '-shared');
    // A Node from conda-forge finds its own libstdc++ first, but not its own libm.
    compileC('', `${LD_LIBRARY_PATH}/libm.so.6`, '-shared');
    expect((await run([process.execPath, '-v'], { env: { LD_LIBRARY_PATH } })).status).not.to.equal(0);
    const { stdout } = await mpirun(['-np', '1', 'printenv', 'LD_LIBRARY_PATH'], {
      env: { LD_LIBRARY_PATH },
    });
    expect(stdout).to.equal(`${LD_LIBRARY_PATH}\n`);
    for (const tool of ['orte-ps', 'orte-dvm', 'orte-clean'])
      expect((await run([`${ROOT}/bin/${tool}`, '--help'], { env: { LD_LIBRARY_PATH } })).status).to.equal(0);
  });

  it('include a preload, which gets no further than the shell that starts us', async () => {
    const source = `#define _GNU_SOURCE
      #include <errno.h>
      #include <stdio.h>
      __attribute__((constructor)) static void note(void) {
        FILE *log = fopen("${scratch.path}/loaded", "a");
        fprintf(log, "%s\\n", program_invocation_short_name);
        fclose(log);
      }`;
    const LD_PRELOAD = compileC(source, `${scratch.path}/preload.so`, '-shared', '-fPIC');
    await mpirun(['-np', '1', 'true'], { env: { LD_PRELOAD } });
    expect(readFileSync(`${scratch.path}/loaded`, 'utf8')).to.match(/^bash\n(shepherd\n)?true\n$/);
  });

  it("include Node's and OpenSSL's own variables", async () => {
    const env = {
      NODE_DEBUG: '*',
      NODE_CHANNEL_FD: '99',
      UV_THREADPOOL_SIZE: '1',
      OPENSSL_CONF: '/dev/zero',
      DEBUG: '*',
    };
    const result = await mpirun(['-np', '1', 'printenv', ...Object.keys(env)], { env, input: '' });
    expect(result).to.include({ status: 0, stderr: '', stdout: `${Object.values(env).join('\n')}\n` });
  });

  it('include a PATH with no Node, or with an old one first', async () => {
    const old = folder('node16');
    writeFileSync(`${old}/node`, '#!/bin/sh\necho v16.20.2\n', { mode: 0o755 });
    for (const PATH of ['/nowhere', `${old}:${process.env.PATH}`])
      expect((await mpirun(['-np', '1', '/usr/bin/printenv', 'PATH'], { env: { PATH } })).stdout).to.equal(
        `${PATH}\n`,
      );
  });

  for (const [flag, value] of [
    ['v', 300000],
    ['d', 50000],
    ['s', 128],
    ['n', 16],
    ['f', 0],
    ['t', 1],
  ]) {
    it(`include a soft ulimit -${flag} ${value}, which only the ranks have`, async () => {
      const script = `ulimit -S${flag} ${value}; "$0" -np 2 --output-filename ${scratch.path}/logs sh -c 'ulimit -S${flag}'`;
      expect(await shell(script)).to.include({ status: 0, stderr: '', stdout: `${value}\n${value}\n` });
    });
  }

  for (const [flag, value] of [
    ['v', 900000],
    ['d', 50000],
    ['n', 20],
  ]) {
    it(`include a hard ulimit -${flag} ${value}, which is named before the launch`, async () => {
      const { status, stdout, stderr } = await shell(`ulimit -${flag} ${value}; "$0" -np 1 echo ran`);
      expect(stderr).to.match(
        new RegExp(
          `^mpirun: the hard limit on .*\\(ulimit -${flag}\\) is ${value}, and orte-ts needs \\d+\n.*\n$`,
        ),
      );
      expect([status, stdout]).to.eql([1, '']);
    });
  }

  it('do not matter to a job whose installation is replaced', async () => {
    const copy = folder('install');
    await run(['cp', '-a', `${ROOT}/bin`, `${ROOT}/dist`, copy]);
    const rank = ['sh', '-c', 'echo up; until [ -e go ]; do sleep 0.05; done; echo done'];
    const job = start([`${copy}/bin/mpirun`, '-np', '1', ...rank], { cwd: scratch.path });
    await job.printed('^up');
    await run(['rm', '-r', copy]);
    const look = await run([`${ROOT}/bin/orte-ps`, '--get-stack-traces', `${job.child.pid}`]);
    writeFileSync(`${scratch.path}/go`, '');
    expect(look.stdout).to.contain('stack of rank 0');
    expect(await job.done).to.include({ status: 0, stdout: 'up\ndone\n' });
  });

  it('keep the values of -x off the command lines of our processes', async () => {
    const script =
      'for pid in $PPID $(ps -o ppid= -p $PPID); do tr -d "\\0" </proc/$pid/cmdline; echo; done; echo up; exec sleep 600';
    const job = start([MPIRUN, '-np', '1', '-x', 'KEY=hunter2', 'sh', '-c', script]);
    await job.printed('^up');
    expect(readFileSync(`/proc/${job.child.pid}/cmdline`, 'utf8'))
      .to.match(/^mpirun -np 1 sh/)
      .and.not.contain('hunter2');
    job.child.kill('SIGTERM');
    expect((await job.done).stdout).to.equal('shepherd\nshepherd\nup\n');
  });
});
