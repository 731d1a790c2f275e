import { expect } from 'chai';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isSource } from '../support/project-copy.js';
import { ROOT, run, useScratch } from '../support/run.js';

const RANK = `import { init } from 'orte-ts';
  const world = await init();
  const sum = Int32Array.of(world.rank);
  await world.allreduce(sum, 'sum');
  console.log([world.size, sum[0]].join(' '));
  await world.finalize();`;

describe('the package', function () {
  this.timeout(300_000);
  const scratch = useScratch();
  let source;

  async function succeed(cwd, ...argv) {
    const result = await run(argv, {
      cwd,
      timeout: 280_000,
      env: { npm_config_prefer_offline: 'true', npm_config_audit: 'false' },
    });
    expect(result.status, `${argv.join(' ')}\n${result.stdout}${result.stderr}`).to.equal(0);
    return result;
  }

  async function installAndRun(name, ...how) {
    const project = join(scratch.path, name);
    mkdirSync(project);
    writeFileSync(`${project}/package.json`, '{}');
    writeFileSync(`${project}/rank.mjs`, RANK);
    await succeed(project, 'npm', 'install', ...how);
    const { lines } = await succeed(project, 'node_modules/.bin/mpirun', '-np', '3', 'node', 'rank.mjs');
    expect(lines).to.eql(['3 3', '3 3', '3 3']);
    return project;
  }

  // A repository of the files as they are now, whether or not they have been committed.
  before(async () => {
    source = join(scratch.path, 'a checkout');
    cpSync(ROOT, source, {
      recursive: true,
      filter: isSource,
    });
    await succeed(
      source,
      'sh',
      '-ec',
      'git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm all',
    );
  });

  it('installs, builds and runs the example with `npm start`', async () => {
    expect((await succeed(source, 'npm', 'start')).stdout).to.contain('on 4 processes PASSED');
  });

  it('runs a job from its tarball, installed without scripts, and has its types', async () => {
    const { lines } = await succeed(source, 'npm', 'pack', '--silent');
    const project = await installAndRun('from-tarball', '--ignore-scripts', join(source, lines[0]));
    const { exports } = JSON.parse(readFileSync(`${ROOT}/package.json`, 'utf8'));
    expect(readFileSync(`${project}/node_modules/orte-ts/${exports['.'].types}`, 'utf8')).to.contain('init');
  });

  it('runs a job when installed from a git URL without scripts', async () => {
    await succeed(scratch.path, 'git', 'clone', '-q', source, 'repository');
    await installAndRun('from-git', '--ignore-scripts', `git+file://${scratch.path}/repository`);
  });
});
