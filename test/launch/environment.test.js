import { expect } from 'chai';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { MPIRUN, mpirun, ROOT, run, shell, useScratch } from '../support/run.js';

describe('what a rank starts with', () => {
  const scratch = useScratch();

  it("has Open MPI's and Hydra's rank variables", async () => {
    const names =
      'OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE OMPI_COMM_WORLD_NODE_RANK PMI_RANK PMI_SIZE MPI_LOCALRANKID MPI_LOCALNRANKS PMIX_RANK';
    const { lines } = await mpirun(['-np', '2', 'sh', '-c', `echo $(printenv ${names})`]);
    expect(lines).to.eql(['0 2 0 2 0 0 2 0 2 0', '1 2 1 2 1 1 2 1 2 1']);
  });

  it('gets arguments and variables byte for byte', async () => {
    const script = `A=$'\\xff\\n"$x' "$0" -np 1 -x B=$'\\xfe =' sh -c 'printf "%s|" "$A" "$B" "$@"' sh $'\\xfd' $'\\xfc' '' '*'`;
    const { stdout } = await shell(script, { encoding: 'latin1' });
    expect(stdout).to.equal('\xff\n"$x|\xfe =|\xfd|\xfc||*|');
  });

  it("keeps exported functions, odd names and Node's own variables", async () => {
    const env = {
      'a.b-c': '1',
      NODE_OPTIONS: '--require /nonexistent',
      GLIBC_TUNABLES: 'glibc.malloc.check=0:glibc.malloc.perturb=0',
      'BASH_FUNC_module%%': '() { echo ok; }',
    };
    const { lines } = await mpirun(['-np', '1', 'env'], { env });
    expect(lines).to.include.members(Object.entries(env).map((entry) => entry.join('=')));
    expect(lines.filter((line) => /^ORTE_(START|SAVED|OURS)|^UV_|hugetlb|top_pad/.test(line))).to.eql([]);
  });

  it("does not inherit an enclosing job's identity", async () => {
    const inner = `${MPIRUN} -np 2 sh -c 'echo $PMI_RANK $PMI_SIZE \${PMIX_SERVER_URI4-none} \${PMI_PORT-none}'`;
    const { lines } = await mpirun(['-np', '1', 'sh', '-c', `PMIX_SERVER_URI4=x PMI_PORT=y ${inner}`]);
    expect(lines).to.eql(['0 2 none none', '1 2 none none']);
  });

  it('has default signals, and no stray descriptor', async () => {
    const signals = await shell(`trap '' USR2 PIPE; "$0" -np 1 grep -E '^Sig(Ign|Blk)' /proc/self/status`);
    expect(signals.stdout).to.match(/^SigBlk:\t0+\nSigIgn:\t0+\n$/);
    const { stdout } = await shell(`"$0" -np 1 sh -c 'ls /proc/$$/fd | cat' 9</dev/null`);
    expect(
      stdout
        .trim()
        .split('\n')
        .filter((fd) => +fd > 5),
    ).to.eql([]);
  });

  it("has the caller's descriptor limit, not the one that Node raised", async () => {
    expect((await shell(`ulimit -Sn 123; exec "$0" -np 60 sh -c 'ulimit -Sn'`)).lines).to.eql(
      Array(60).fill('123'),
    );
  });

  it("keeps what the user gave --torch-env, but not an enclosing job's meeting point", async () => {
    const show = ['-np', '1', '--torch-env', 'sh', '-c', 'echo $MASTER_ADDR $MASTER_PORT $LOCAL_RANK $RANK'];
    const given = await mpirun(['-x', 'MASTER_PORT=29500', '-x', 'LOCAL_RANK=7', ...show], {
      env: { MASTER_ADDR: 'here', RANK: '9' },
    });
    expect(given.stdout).to.equal('here 29500 7 0\n');
    const nested = await mpirun(show, { env: { MASTER_PORT: '1', TORCHELASTIC_RUN_ID: 'outer' } });
    expect(nested.stdout).to.match(/^127.0.0.1 \d\d+ 0 0$/m);
  });

  it('has a terminal with a size, which is a dumb one when the output goes to none', async () => {
    const show = 'stty size <&1; echo $TERM ${COLORTERM-}; echo word | grep --color=auto word';
    const env = { TERM: 'xterm', COLORTERM: 'truecolor' };
    expect((await mpirun(['-np', '1', 'sh', '-c', show], { env })).stdout).to.equal('24 80\ndumb\nword\n');
    expect((await mpirun(['-np', '1', '-x', 'TERM', 'printenv', 'TERM'], { env })).stdout).to.equal(
      'xterm\n',
    );
  });

  it('has its session directories under the very bytes of TMPDIR', async () => {
    const script = `mkdir $'caf\\xe9'; TMPDIR=$PWD/$'caf\\xe9' "$0" -np 1 sh -c 'cd "$OMPI_FILE_LOCATION" && pwd'; ls -A caf*`;
    const { stdout } = await shell(script, { cwd: scratch.path, encoding: 'latin1' });
    expect(stdout).to.match(/^\S+\/caf\xe9\/orte-ts\.[\w.]+\n$/);
  });

  it("starts in the caller's directory, under the name that the shell uses", async () => {
    mkdirSync(`${scratch.path}/real dir`);
    symlinkSync('real dir', `${scratch.path}/link`);
    const { stdout } = await shell(`cd link; "$0" -np 1 sh -c 'pwd; pwd -P'`, { cwd: scratch.path });
    expect(stdout).to.equal(`${scratch.path}/link\n${scratch.path}/real dir\n`);
  });

  it('finds a bare name in the directory, and runs a script that has no #! line', async () => {
    writeFileSync(`${scratch.path}/plain`, 'echo ran "$1"\n', { mode: 0o755 });
    expect((await mpirun(['-np', '1', 'plain', 'it'], { cwd: scratch.path })).stdout).to.equal('ran it\n');
  });

  it('runs as mpiexec, and through a link', async () => {
    symlinkSync(`${ROOT}/bin/mpiexec`, `${scratch.path}/mpiexec`);
    expect((await run(['./mpiexec', '-n', '2', 'echo', 'x'], { cwd: scratch.path })).lines).to.eql([
      'x',
      'x',
    ]);
  });
});
