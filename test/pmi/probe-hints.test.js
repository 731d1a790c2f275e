import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect } from 'chai';
import { Files } from '../../src/core/files.ts';
import { probeHints } from '../../src/odls/probe-hints.ts';
import { useScratch } from '../support/run.js';

const UCX = { UCX_MEM_EVENTS: 'no' };
const ALL = {
  ...UCX,
  OMPI_MCA_mtl: '^ofi,psm,psm2',
  OMPI_MCA_btl: '^ofi',
};

describe('probe hints', () => {
  const scratch = useScratch();
  const at = (path) => `${scratch.path}/${path}`;
  const command = (...argv) => ({ path: argv[0], argv, cwd: scratch.path, interpreter: 'may be any' });
  const SITE_FILE = 'etc/openmpi-mca-params.conf';

  before(() => {
    for (const directory of ['lib', 'bin']) mkdirSync(at(directory));
    const cc = (source, ...args) => execFileSync('cc', ['-xc', '-', '-xnone', ...args], { input: source });
    for (const [program, library] of [
      ['openmpi', 'libmpi.so.40'],
      ['mpich', 'libmpi.so.12'],
    ]) {
      cc('int init(void) { return 0; }', '-shared', `-Wl,-soname,${library}`, '-o', at(`lib/${library}`));
      const main = 'int init(void); int main(void) { return init(); }';
      cc(main, at(`lib/${library}`), '-Wl,-rpath,$ORIGIN/../lib', '-o', at(`bin/${program}`));
    }
  });

  function hints({ program = 'openmpi', args = [], env = {}, files = {}, trace = {} } = {}) {
    for (const directory of ['etc', 'home']) rmSync(at(directory), { recursive: true, force: true });
    for (const directory of ['etc/ucx', 'home/.openmpi']) mkdirSync(at(directory), { recursive: true });
    for (const [path, text] of Object.entries({ [SITE_FILE]: '# mtl = ofi\n', ...files }))
      if (text !== undefined) writeFileSync(at(path), text, { mode: 0o755 });
    return probeHints(
      command(resolve(at('bin'), program), ...args),
      { HOME: at('home'), PATH: `${at('bin')}:/usr/bin`, ...env },
      new Files(),
      trace,
    );
  }

  it('spares each library what it would probe for, and traces that', async () => {
    const traced = [];
    expect(await hints({ trace: { odls: (_level, text) => traced.push(text) } })).to.eql(ALL);
    expect(traced.join('\n')).to.contain(`OMPI_MCA_btl=^ofi spares ${at('lib/libmpi.so.40')}`);
    expect(await hints({ program: 'mpich' })).to.eql(UCX);
  });

  it('gives nothing to what is not an MPI program', async () => {
    writeFileSync(at('bin/script'), '#!/bin/sh\n');
    writeFileSync(at('bin/cut'), readFileSync(at('bin/openmpi')).subarray(0, 700));
    for (const program of ['/bin/true', at('bin/script'), at('bin/cut'), at('bin/missing'), at('bin')])
      expect(await probeHints(command(program), {}, new Files(), {})).to.eql({});
  });

  it("keeps what the site's file leaves out, however the file was saved", async () => {
    for (const text of ['btl = ^uct,openib\n', '\ufeffbtl=^uct,openib\r\n', '\tbtl\t= ^uct,openib  # why'])
      expect(await hints({ files: { [SITE_FILE]: text } })).to.eql({
        ...ALL,
        OMPI_MCA_btl: '^uct,openib,ofi',
      });
  });

  describe('behind a wrapper', () => {
    const behind = (script, more) =>
      hints({
        program: 'wrap',
        args: ['openmpi', 'input'],
        files: { 'bin/wrap': `#!/bin/sh\n${script}\n`, ...more },
      });

    it('are those of the program that it runs', async () => {
      expect(await behind('# module load x\nexport R=$OMPI_COMM_WORLD_RANK\nexec "$@"')).to.eql(ALL);
      expect(
        await hints({ program: 'fixed', files: { 'bin/fixed': '#!/usr/bin/env bash\n./bin/openmpi >log' } }),
      ).to.eql(ALL);
      expect(await hints({ program: '/usr/bin/nice', args: ['-n', '5', 'bin/openmpi'] })).to.eql(ALL);
      expect(await hints({ program: '/bin/sh', args: ['-c', 'date; mpich'] })).to.eql(UCX);
    });

    for (const line of [
      'export FI_PROVIDER=tcp',
      'OMPI_MCA_pml=cm "$@"',
      'module load openmpi',
      '. ./settings',
      'true && source settings',
      'export $(cat settings)',
      'PATH=/opt/bin:$PATH',
      'export LD_LIBRARY_PATH=/opt/lib',
      'apptainer exec image "$@"',
      'inner "$@"',
      'other "$@"',
    ])
      it(`are withheld after ${line}`, async () => {
        const scripts = {
          'bin/inner': '#!/bin/sh\nUCX_TLS=tcp exec "$@"',
          'bin/other': '#!/usr/bin/perl\nexec @ARGV',
        };
        expect(await behind(line, scripts)).to.eql({});
      });
  });

  it("gives Python those of mpi4py's library, unless its script has a setting", async () => {
    const site = at('lib/python3.12/site-packages/mpi4py');
    mkdirSync(site, { recursive: true });
    writeFileSync(`${site}/MPI.abi3.so`, readFileSync(at('bin/openmpi')));
    const python = (script) =>
      hints({
        program: 'python3',
        args: ['train.py'],
        env: { LD_LIBRARY_PATH: at('lib') },
        files: { 'bin/python3': '', 'train.py': script },
      });
    expect(await python('from mpi4py import MPI')).to.eql(ALL);
    expect(await python('os.environ["OMPI_MCA_pml"] = "cm"')).to.eql({});
  });

  const without = (name) => Object.fromEntries(Object.entries(ALL).filter(([key]) => key !== name));
  const settings = {
    "the user's variable": [{ env: { OMPI_MCA_btl: '^tcp' } }, without('OMPI_MCA_btl')],
    "the site's choice": [{ files: { [SITE_FILE]: 'mtl = psm2' } }, without('OMPI_MCA_mtl')],
    "the user's file": [
      { files: { 'home/.openmpi/mca-params.conf': 'btl=self,ofi' } },
      without('OMPI_MCA_btl'),
    ],
    'a wish for libfabric': [{ env: { FI_PROVIDER: 'tcp' } }, UCX],
    'a libfabric parameter': [{ files: { [SITE_FILE]: 'opal_common_ofi_provider_include = tcp' } }, UCX],
    'a pml that needs an mtl': [{ env: { OMPI_MCA_pml: 'cm' } }, UCX],
    'other parameter files': [{ env: { OMPI_MCA_mca_base_param_files: '/x' } }, UCX],
    "the site's overrides": [{ files: { 'etc/openmpi-mca-params-override.conf': '' } }, UCX],
    'a site file that it cannot find': [{ files: { [SITE_FILE]: undefined } }, UCX],
    "UCX's variable": [{ env: { UCX_MEM_EVENTS: 'yes' } }, without('UCX_MEM_EVENTS')],
    "UCX's file": [{ files: { 'etc/ucx/ucx.conf': 'UCX_MEM_EVENTS=yes' } }, without('UCX_MEM_EVENTS')],
  };
  for (const [name, [given, expected]] of Object.entries(settings))
    it(`yields to ${name}`, async () => expect(await hints(given)).to.eql(expected));
});
