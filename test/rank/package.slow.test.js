// The library as another project sees it, built on a machine that has no RDMA libraries.

import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { mpirun, ROOT, run, useScratch } from '../support/run.js';
import { expectSuccess, mca, NODE, ranks } from './support/jobs.js';

describe('the orte-ts package, built without libibverbs', function () {
  this.timeout(180_000);
  const project = useScratch();
  let installed;

  before(async () => {
    installed = `${project.path}/node_modules/orte-ts`;
    mkdirSync(`${project.path}/include/rdma`, { recursive: true });
    writeFileSync(`${project.path}/include/rdma/rdma_cma.h`, '#error not installed\n');
    cpSync(`${ROOT}/package.json`, `${installed}/package.json`);
    symlinkSync(`${ROOT}/node_modules/@types`, `${project.path}/node_modules/@types`);
    const places = JSON.stringify({ root: ROOT, dist: `${installed}/dist` });
    const script = `import('${ROOT}/scripts/build-rank.js').then(({ buildRank }) => buildRank(${places}))`;
    const { status, stderr } = await run([NODE, '-e', script], { env: { CPATH: `${project.path}/include` } });
    expect(status, stderr).to.equal(0);
    expect(existsSync(`${installed}/dist/rank/verbs.node`)).to.equal(false);
  });

  for (const btl of ['sm', 'tcp'])
    it(`can be required and imported at once, and works over ${btl}`, async () => {
      writeFileSync(
        `${project.path}/sum.cjs`,
        `Promise.all([require('orte-ts').init(), import('orte-ts').then(({ init }) => init())]).then(async ([world, same]) => {
          const data = Int32Array.of(world.rank + 1);
          await same.allreduce(data, 'sum');
          console.log('sum ' + data[0]);
          await world.finalize();
        });`,
      );
      expectSuccess(await mpirun([...ranks(3), ...mca({ btl }), NODE, `${project.path}/sum.cjs`]), 'sum 6');
    });

  it('has types that accept a right program and refuse a wrong one', async () => {
    writeFileSync(
      `${project.path}/typed.mts`,
      `import { ANY_SOURCE, init, type Status, type World } from 'orte-ts';
      const world: World = await init();
      export const status: Status = await world.recv(ANY_SOURCE, Buffer.alloc(1));
      export const parts: Float32Array[] = await world.allgatherv(new Float32Array(1));
      // @ts-expect-error
      await world.allreduce(new Int32Array(1), 'mean');`,
    );
    const tsc = [
      NODE,
      `${ROOT}/node_modules/typescript/bin/tsc`,
      ...'--noEmit --strict --module nodenext --types node typed.mts'.split(' '),
    ];
    const { status, stdout } = await run(tsc, { cwd: project.path });
    expect(status, stdout).to.equal(0);
  });
});
