// The command lines that other tools build for Open MPI and Hydra, run as written on a cluster.

import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { ROOT } from '../support/run.js';

const TWO_EACH = ['0 node1', '1 node1', '2 node2', '3 node2'];

describe('the command line of', () => {
  const cluster = useCluster(2);
  const write = (name, text, mode) => writeFileSync(`${cluster.home}/${name}`, text, { mode });
  const read = (name) => readFileSync(`${cluster.home}/${name}`, 'utf8');

  before(() => {
    // Prints its rank, its host and the variables that its arguments name.
    write('show', '#!/bin/sh\necho $PMI_RANK $(hostname) $(for name; do printenv -- "$name"; done)\n', 0o755);
    write('slots', 'node1 slots=2\nnode2 slots=2\n');
    write('counts', 'node1:2\nnode2:2\n');
    write('names', 'node1\nnode2\n');
  });
  after(() => expect(cluster.leftovers()).to.equal(''));

  /** Runs a line through the shell, as these tools do, and returns the sorted lines of its stdout. */
  async function linesOf(line, env = {}) {
    const script = `PATH="$0:$PATH"; ${line.replace(/\n\s*/g, ' ')}`;
    const { status, stderr, lines } = await cluster.run('head', ['sh', '-c', script, `${ROOT}/bin`], { env });
    expect({ status, stderr }).to.deep.equal({ status: 0, stderr: '' });
    return lines;
  }
  const each = (ending, opening = () => '') =>
    TWO_EACH.map((line, rank) => `${opening(rank)}${line} ${ending}`.trim());
  const tag = (rank) => `[1,${rank}]<stdout>:`;

  it('Horovod, for Open MPI', async () => {
    const lines = await linesOf(
      `mpirun --allow-run-as-root --tag-output -np 4 -H node1:2,node2:2 -bind-to none -map-by slot
       -mca pml ob1 -mca btl ^openib -mca plm_rsh_no_tree_spawn true -mca plm_rsh_num_concurrent 2 --timestamp-output
       -mca plm_rsh_args "-p 22 -i $HOME/.ssh/id_ed25519" -mca btl_tcp_if_include eth0,lo -x NCCL_SOCKET_IFNAME=eth0,lo
       --output-filename logs -x DISPLAY -x PATH ./show DISPLAY NCCL_SOCKET_IFNAME OMPI_MCA_btl`,
      { DISPLAY: ':7' },
    );
    expect(lines.map((line) => line.slice(24)).sort()).to.deep.equal(each(':7 eth0,lo ^openib', tag));
    expect(read('logs/1/rank.3/stdout')).to.include('3 node2');
    expect(read('logs/1/rank.3/stderr')).to.equal('');
  });

  it('Horovod, for MPICH', async () => {
    const line = `mpirun -l -np 4 -ppn 2 -hosts node1,node2 -bind-to none -map-by slot -bootstrap=ssh
      -bootstrap-exec-args "-p 22" -iface eth0 -genv NCCL_SOCKET_IFNAME=eth0 -outfile-pattern all ./show NCCL_SOCKET_IFNAME`;
    expect(await linesOf(line)).to.deep.equal([]);
    expect(read('all').trim().split('\n').sort()).to.deep.equal(each('eth0', (rank) => `[${rank}] `));
  });

  it('DeepSpeed, for Open MPI, MPICH and MVAPICH', async () => {
    for (const line of [
      'mpirun -n 4 -hostfile slots --mca btl ^openib --mca btl_tcp_if_include eth0 -x UCX_TLS=tcp -x K=1',
      'mpirun -n 4 -ppn 2 -genv UCX_TLS=tcp -genv MASTER_ADDR node1 -genv MASTER_PORT 29500 -genv K 1 -hosts node1,node2',
      'mpirun -np 4 -ppn 2 --hostfile names -env UCX_TLS=tcp -env K=1',
    ])
      expect(await linesOf(`${line} ./show UCX_TLS K`), line).to.deep.equal(each('tcp 1'));
  });

  it('DeepSpeed, with a part for each rank', async () => {
    const parts = [0, 1, 2, 3].map(
      (rank) => `-n 1 -env RANK ${rank} -env LOCAL_RANK ${rank % 2} ./show RANK LOCAL_RANK I_MPI_PIN`,
    );
    const lines = await linesOf(`mpirun -ppn 2 -genv I_MPI_PIN 0 -hosts node1,node2 ${parts.join(' : ')}`);
    expect(lines).to.deep.equal(TWO_EACH.map((line, rank) => `${line} ${rank} ${rank % 2} 0`));
  });

  it("Kubeflow's operator, for Open MPI and MPICH", async () => {
    const line = `mpirun --allow-run-as-root -np 4 -bind-to none -map-by slot -x NCCL_DEBUG=INFO -x LD_LIBRARY_PATH -x PATH
      -mca pml ob1 -mca btl ^openib ./show NCCL_DEBUG LD_LIBRARY_PATH`;
    const env = {
      OMPI_MCA_orte_keep_fqdn_hostnames: 'true',
      OMPI_MCA_orte_default_hostfile: `${cluster.home}/slots`,
      OMPI_MCA_plm_rsh_args: '-o ConnectionAttempts=10',
      OMPI_MCA_orte_set_default_slots: '2',
      LD_LIBRARY_PATH: '/opt/lib',
    };
    expect(await linesOf(line, env)).to.deep.equal(each('INFO /opt/lib'));
    const hydra = {
      HYDRA_HOST_FILE: `${cluster.home}/counts`,
      HYDRA_LAUNCH_EXTRA_ARGS: '-o ConnectionAttempts=10',
    };
    expect(await linesOf('mpirun -n 4 ./show', hydra)).to.deep.equal(TWO_EACH);
  });

  it('SageMaker', async () => {
    const lines = await linesOf(
      `mpirun --host node1:2,node2:2 -np 4 --allow-run-as-root --display-map --tag-output -mca btl_tcp_if_include eth0
       -mca oob_tcp_if_include eth0 -mca plm_rsh_no_tree_spawn 1 -bind-to socket -map-by slot -mca pml ob1 -mca btl ^openib
       -mca orte_abort_on_non_zero_status 1 -mca btl_vader_single_copy_mechanism none --oversubscribe
       -mca plm_rsh_num_concurrent 2 -x NCCL_MIN_NRINGS=4 -x LD_PRELOAD= -x RDMAV_FORK_SAFE=1 -x PATH -x SM_HOSTS
       ./show SM_HOSTS OMPI_MCA_btl_vader_single_copy_mechanism`,
      { SM_HOSTS: 'both' },
    );
    expect(lines).to.include.members(['JOB MAP: 4 ranks on 2 hosts', ...each('both none', tag)]);
  });

  it('mpi-pytest, CMake and ipyparallel', async () => {
    for (const options of ['--oversubscribe -n 1 -x CHILD=1', '-n 1 -genv CHILD 1'])
      expect(await linesOf(`mpiexec ${options} ./show CHILD : -n 2 ./show CHILD`)).to.deep.equal([
        '0 head 1',
        '1 head 1',
        '2 head 1',
      ]);
    expect(await linesOf('setsid -w mpiexec -n 2 ./show --mpi </dev/null')).to.deep.equal([
      '0 head',
      '1 head',
    ]);
  });

  it('nccl-tests, in an allocation', async () => {
    const env = { PBS_NODEFILE: `${cluster.home}/pbs` };
    write('pbs', 'node1\nnode1\nnode1\nnode2\nnode2\nnode2\n');
    expect(await linesOf('mpirun -np 4 -N 2 ./show -b 8 -n 5 -c 0 -w 1', env)).to.deep.equal(TWO_EACH);
  });

  it("someone who binds by each host's own topology, and leaves this host out", async () => {
    const line =
      "mpirun -H head,node2,node1 --nolocal --cpu-set 0 sh -c 'echo $PMI_RANK $(hostname) $(nproc)'";
    const { ranks } = JSON.parse((await linesOf(line.replace('mpirun', 'mpirun --dry-run --json')))[0]);
    expect(await linesOf(line)).to.deep.equal(
      ['node2', 'node1'].map((host, rank) => `${rank} ${host} ${ranks[rank].cpus.length}`),
    );
  });
});
