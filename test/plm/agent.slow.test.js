// plm_rsh_agent, plm_rsh_args, and the limits on who launches and how many at once.

import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { expectFailure, expectLines, oneOnEach, useHosts } from './hosts.js';

describe('launching through an agent', () => {
  const cluster = useCluster(7);
  const hosts = useHosts(cluster);
  const log = () => `${hosts.scratch}/log`;
  const logged = () => readFileSync(log(), 'utf8').trim().split('\n');
  const through = (agent, names, ...options) => [
    ...oneOnEach(names),
    '--mca',
    'plm_rsh_agent',
    agent,
    ...options,
    'hostname',
  ];
  /** The default key exchange costs more than all the rest. */
  const SSH = 'ssh -o KexAlgorithms=curve25519-sha256';

  it('calls it as Open MPI does, in preference to a scheduler, and takes the first of a list that exists', async () => {
    const agent = hosts.script('agent', `echo "$@" >>${log()}; shift 2; exec ${SSH} "$@"`);
    const args = through(`missing : ${agent} --own`, 'node1', '--mca', 'plm_rsh_args', '--given');
    expectLines(await cluster.mpirun(args, { env: { SLURM_JOB_ID: '1' } }), ['node1']);
    expect(logged()).to.eql(['--own --given node1 /bin/sh']);
  });

  it('works with a script like one around kubectl exec, for names that resolve nowhere', async () => {
    const agent = hosts.script('kubexec', `pod=$1; shift; exec ${SSH} node\${pod#pod} "/bin/sh -c '$*'"`);
    expectLines(await cluster.mpirun(through(agent, 'pod1,pod2')), ['node1', 'node2']);
  });

  it('names an agent that is missing, fails, or keeps stdin from the command', async () => {
    expectFailure(await cluster.mpirun(through('no-such-agent', 'node1')), /plm_rsh_agent "no-such-agent"/);
    const failing = hosts.script('failing', 'echo "pods $1 not found" >&2; exit 3');
    expectFailure(
      await cluster.mpirun(through(failing, 'node1')),
      /failing exited with status 3/,
      /pods node1 not found/,
    );
    const deaf = hosts.script('deaf', `exec ${SSH} -n "$@"`);
    expectFailure(await cluster.mpirun(through(deaf, 'node1')), /kubectl exec and docker exec need -i/);
  });

  it('starts no daemon when plm is isolated', async () => {
    const env = { OMPI_MCA_plm: 'isolated' };
    expectLines(await cluster.mpirun(['-np', '1', 'hostname'], { env }), ['head']);
    expectFailure(await cluster.mpirun([...oneOnEach('node1'), 'hostname'], { env }), /plm is isolated/);
  });

  it('keeps to plm_rsh_num_concurrent and plm_rsh_no_tree_spawn', async () => {
    const body = `mkdir ${hosts.scratch}/busy && sleep 0.1 && rmdir ${hosts.scratch}/busy || exit 9`;
    const agent = hosts.script('agent', `hostname >>${log()}; ${body}; exec ${SSH} "$@"`);
    const nodes = cluster.nodes.slice(0, 3);
    const limits = ['routed_radix 1', 'plm_rsh_no_tree_spawn true', 'plm_rsh_num_concurrent 1'];
    const options = limits.flatMap((limit) => ['--mca', ...limit.split(' ')]);
    expectLines(await cluster.mpirun(through(agent, nodes, ...options)), nodes);
    expect(logged()).to.eql(['head', 'head', 'head']);
  });

  it('launches down the tree at each size around a full level', async () => {
    const agent = hosts.script('agent', `hostname >>${log()}; exec ${SSH} "$@"`);
    for (const size of [2, 3, 6, 7]) {
      const nodes = cluster.nodes.slice(0, size);
      hosts.write(log(), '');
      expectLines(await cluster.mpirun(through(agent, nodes, '--mca', 'routed_radix', '2')), nodes);
      expect(logged()).to.have.length(size);
      expect(logged().filter((launcher) => launcher === 'head')).to.have.length(2);
    }
  });
});
