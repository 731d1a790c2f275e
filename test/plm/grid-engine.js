// Debian's Grid Engine, running inside a test cluster. It ends when the cluster does.

import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { eventually } from '../support/run.js';

const SHARE = '/usr/share/gridengine';

/** Grid Engine's files are lines of a name and a value. */
function withValues(text, values) {
  const replace = (line, name) => (name in values ? `${name} ${values[name]}` : line);
  return text.replace(/^(\w+)\s.*/gm, replace);
}

/** `tight` lets a job start tasks on its hosts, and `loose` does not. Both give it two slots on each. */
const parallelEnvironment = (name) => `pe_name ${name}
slots 99
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule 2
control_slaves ${name === 'tight'}
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
`;

/** Returns the environment that Grid Engine's commands need on that cluster. */
export async function startGridEngine(cluster) {
  const root = `${dirname(cluster.home)}/sge`;
  const env = { SGE_ROOT: root, SGE_CELL: 'default', SGE_QMASTER_PORT: '6444', SGE_EXECD_PORT: '6445' };
  const run = async (host, ...argv) => {
    const { status, stdout, stderr } = await cluster.run(host, argv, { env });
    if (status !== 0) throw new Error(`${argv.join(' ')} failed on ${host}: ${stdout}${stderr}`);
    return stdout;
  };
  const write = (name, text) => {
    writeFileSync(`${root}/${name}`, text);
    return `${root}/${name}`;
  };
  const changed = (name, values) => withValues(readFileSync(`${SHARE}/${name}`, 'utf8'), values);

  for (const folder of ['default/common', 'db', 'qmaster', 'execd'])
    mkdirSync(`${root}/${folder}`, { recursive: true });
  for (const name of ['bin', 'lib', 'util', 'utilbin'])
    symlinkSync(`/var/lib/gridengine/${name}`, `${root}/${name}`);
  const spools = { spooling_params: `${root}/db`, qmaster_spool_dir: `${root}/qmaster` };
  write('default/common/bootstrap', changed('default-bootstrap', { admin_user: 'none', ...spools }));
  write('default/common/act_qmaster', 'head\n');
  const configuration = changed('default-configuration', {
    execd_spool_dir: `${root}/execd`,
    mailer: '/bin/true',
    login_shells: 'none',
    min_uid: 0,
    min_gid: 0,
    load_report_time: '00:00:02',
    reporting_params: 'accounting=true reporting=false flush_time=00:00:01',
    execd_params: 'ENABLE_ADDGRP_KILL=true',
  });
  await run('head', '/usr/lib/gridengine/spoolinit', 'berkeleydb', 'libspoolb', `${root}/db`, 'init');
  for (const defaults of [
    ['configuration', write('configuration', configuration)],
    ['complexes', `${SHARE}/util/resources/centry`],
    ['usersets', `${SHARE}/util/resources/usersets`],
    ['managers', 'root'],
  ])
    await run('head', '/usr/lib/gridengine/spooldefaults', ...defaults);

  await run('head', '/usr/lib/gridengine/sge_qmaster');
  const qconf = (...args) => run('head', 'qconf', ...args);
  await eventually(() => qconf('-sh').catch(() => false), 'the qmaster', 60_000);
  const scheduling = withValues(await qconf('-ssconf'), { schedule_interval: '0:0:1', flush_submit_sec: 1 });
  await qconf('-Msconf', write('scheduling', scheduling));
  await qconf('-ah', cluster.nodes.join());
  await qconf('-as', 'head');
  for (const name of ['tight', 'loose']) await qconf('-Ap', write(name, parallelEnvironment(name)));
  const queue = withValues(await qconf('-sq'), {
    qname: 'all.q',
    hostlist: cluster.nodes.join(' '),
    pe_list: 'tight loose',
    slots: 2,
    shell: '/bin/sh',
    load_thresholds: 'NONE',
  });
  await qconf('-Aq', write('queue', queue));
  await Promise.all(cluster.nodes.map((node) => run(node, '/usr/lib/gridengine/sge_execd')));
  const areUp = async () => !(await run('head', 'qstat', '-f', '-qs', 'u')).includes('all.q');
  await eventually(areUp, "Grid Engine's hosts", 60_000);
  return env;
}
