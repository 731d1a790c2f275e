// orte-ps, orte-top, orte-clean and orte-dvm, on small and large inputs. The peers have nothing to set beside them.

import { hostList, signalOn, SLEEPERS, startJob } from '../test/support/job.js';
import { ROOT } from '../test/support/run.js';
import { timeCommand } from './compare.js';
import { orteDvm } from './launch.js';

/** Makes the session directories of `count` jobs whose daemon, pid 0, is not there. */
const deadJobs = (count) => `
  const owner = {
    bootId: fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim(),
    pidNamespace: fs.readlinkSync('/proc/self/ns/pid'),
    keepers: [[0, '0']],
  };
  for (let job = 0; job < ${count}; job++)
    for (const directory of ['/tmp', '/dev/shm'].map((root) => root + '/orte-ts.' + job + '.head.0')) {
      fs.mkdirSync(directory, 0o700);
      fs.writeFileSync(directory + '/owner', JSON.stringify(owner) + '\\n');
    }`;

export default async function ({ compare, cluster: startCluster }) {
  const cluster = startCluster(32);
  const tool = (name, ...args) => cluster.on('head', [`${ROOT}/bin/${name}`, ...args]);

  for (const [hosts, perHost, dead] of [
    [1, 2, 1],
    [32, 16, 1000],
  ]) {
    const list = hostList(cluster, hosts, perHost);
    const job = startJob(cluster, [...list, ...SLEEPERS]);
    await job.ranksUp(hosts * perHost);
    await compare(`A look at a job of ${hosts * perHost} ranks on ${hosts} hosts`, {
      'orte-top': tool('orte-top'),
      'orte-ps': tool('orte-ps'),
    });
    await compare(`orte-clean -H on ${hosts} hosts`, { 'orte-ts': tool('orte-clean', ...list) }, { runs: 3 });
    await signalOn(cluster, 'head', 'TERM', await job.pid());
    await job.done;

    const cleanUp = async () => {
      await cluster.run('head', [process.execPath, '-e', deadJobs(dead)]);
      const milliseconds = await timeCommand(tool('orte-clean'));
      await cluster.becomesClean();
      return milliseconds;
    };
    await compare(`orte-clean on the files of ${dead} dead jobs`, { 'orte-ts': cleanUp }, { runs: 3 });

    const start = () =>
      timeCommand(tool('orte-dvm', 'start', ...list)).finally(() => orteDvm(cluster, 'stop'));
    const stop = () => orteDvm(cluster, 'start', ...list).then(() => timeCommand(tool('orte-dvm', 'stop')));
    await compare(`orte-dvm start on ${hosts} hosts`, { 'orte-ts': start }, { runs: 3 });
    await compare(`orte-dvm stop on ${hosts} hosts`, { 'orte-ts': stop }, { runs: 3 });
  }
}
