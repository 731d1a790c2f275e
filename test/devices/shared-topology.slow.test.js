// Ranks are given their host's topology, and it is the one that they would have found.

import { expect } from 'chai';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { compile, installLibrary } from '../interop/libraries.js';
import { needs } from '../support/needs.js';
import { MPIRUN, run, useScratch } from '../support/run.js';

const HELLO = '#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }';
/** It is a wrapper too, and does not exec. */
const TRACED = '#!/bin/sh\nstrace -f -o opens.$$ -e trace=open,openat "$@"\nexit $?\n';

describe("a host's topology", function () {
  this.timeout(300_000);
  needs('conda', 'strace');
  const scratch = useScratch();
  const env = { OMPI_ALLOW_RUN_AS_ROOT: '1', OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1' };

  function build(name) {
    const library = installLibrary(name);
    writeFileSync(`${scratch.path}/hello.c`, HELLO);
    writeFileSync(`${scratch.path}/traced`, TRACED, { mode: 0o755 });
    return { library, hello: compile(library, `${scratch.path}/hello.c`, `${scratch.path}/${name}`) };
  }

  /** How often the busiest rank opens what only a scan of the machine does. */
  async function opensUnder(launcher, hello, more) {
    const result = await run([launcher, '-n', '1', './traced', hello], {
      cwd: scratch.path,
      env: { ...env, ...more },
    });
    expect(result.status, result.stderr).to.equal(0);
    const [file] = readdirSync(scratch.path).filter((name) => name.startsWith('opens.'));
    const text = readFileSync(`${scratch.path}/${file}`, 'utf8');
    rmSync(`${scratch.path}/${file}`);
    return text.split('\n').filter((line) => /"\/?sys\//.test(line)).length;
  }

  for (const name of ['openmpi5', 'mpich5'])
    it(`spares ${name} the scan as its own launcher does, unless the user has set hwloc up`, async () => {
      const { library, hello } = build(name);
      const own = await opensUnder(`${library.prefix}/bin/mpiexec`, hello);
      expect(await opensUnder(MPIRUN, hello)).to.be.at.most(own);
      expect(await opensUnder(MPIRUN, hello, { HWLOC_HIDE_ERRORS: '1' })).to.be.above(own);
    });

  it('is what lstopo finds', async () => {
    const { library, hello } = build('mpich5');
    const lstopo = `${library.prefix}/bin/lstopo-no-graphics --whole-io --filter icache:none --no-caches`;
    const script = `${hello} && ${lstopo} -i $OMPI_FILE_LOCATION/topology.0.xml && echo = && ${lstopo}`;
    const [given, found] = (await run([MPIRUN, '-n', '1', 'sh', '-c', script])).stdout.split('=\n');
    expect(given).to.contain('PU L#0').and.equal(found);
  });
});
