// Sizes too large for the test suite: 240 real hosts, flat and on either side of each radix boundary,
// and 2,000 jobs through one DVM. Each run checks its result.

import assert from 'node:assert/strict';
import { hostList, ranks, statusField } from '../test/support/job.js';
import { MPIRUN } from '../test/support/run.js';
import { orteDvm } from './launch.js';

const SOAK_JOBS = 2000;
const SOAK_SAMPLES = 5;

async function checkSizes(cluster) {
  console.log('\nA barrier on real hosts');
  const sizes = {
    64: [63, 64, 65, 72, 80, 128, 129, 130, 192, 193, 240],
    5: [5, 6, 30, 31, 155, 156],
    240: [240],
  };
  for (const [radix, counts] of Object.entries(sizes)) {
    for (const hosts of counts) {
      const started = performance.now();
      const { status, lines, stderr } = await cluster.mpirun([
        ...hostList(cluster, hosts),
        '--mca',
        'routed_radix',
        radix,
        ...ranks('init; barrier; finalize; echo $HOSTNAME'),
      ]);
      const elapsed = Math.round(performance.now() - started);
      assert.deepEqual(
        { status, stderr, lines },
        { status: 0, stderr: '', lines: cluster.nodes.slice(0, hosts).sort() },
      );
      console.log(`  radix ${radix}, ${hosts} hosts: ${elapsed} ms`);
    }
  }
  assert.equal(cluster.leftovers(), '');
}

async function soak(cluster) {
  console.log(
    `\n${SOAK_JOBS} jobs through one DVM, every tenth one failing: resident MiB and open descriptors`,
  );
  await orteDvm(cluster, 'start', ...hostList(cluster, 3, 2), '--mca', 'routed_radix', '2');
  const { pid: front, hosts } = JSON.parse((await orteDvm(cluster, 'status', '--json')).stdout);
  const pid = Number((await cluster.run('head', ['pgrep', '-P', `${front}`, 'orte-hnp'])).stdout);
  const usage = async (host, process) => {
    const descriptors = (await cluster.run(host, ['ls', `/proc/${process}/fd`])).lines.length;
    return `${host} ${Math.round((await statusField(cluster, host, process, 'VmRSS')) / 1024)} MiB, ${descriptors}`;
  };
  const loop = `for i in $(seq ${SOAK_JOBS / SOAK_SAMPLES}); do code=$((i % 10 == 0)); CODE=$code "$@" >/dev/null 2>&1; [ $? = $code ] || exit 1; done`;
  for (let sample = 1; sample <= SOAK_SAMPLES; sample++) {
    const job = [MPIRUN, '--dvm', ...ranks('init; barrier; finalize; echo done; exit $CODE')];
    assert.equal(
      (await cluster.run('head', ['bash', '-c', loop, 'bash', ...job], { timeout: 600_000 })).status,
      0,
    );
    const figures = await Promise.all([
      usage('head', pid),
      ...hosts.map((host) => usage(host.name, host.pid)),
    ]);
    console.log(`  after ${(sample * SOAK_JOBS) / SOAK_SAMPLES}: ${figures.join('; ')}`);
  }
  await orteDvm(cluster, 'stop');
}

export default async function ({ cluster: startCluster }) {
  const cluster = startCluster(240);
  await checkSizes(cluster);
  await soak(cluster);
}
