import { expect } from 'chai';
import { hostsIn, parse, plan } from '../rmaps/plan.js';

const USER_FILE = '.openmpi/mca-params.conf';
const paramsOf = (line, options) => parse(line, options).request.params;
const envOf = (line, options) => parse(line, options).request.commands[0].env;

describe('MCA parameters', () => {
  it('come from --mca, then --tune, then the environment, then the file', () => {
    const files = { [USER_FILE]: 'routed_radix = 1\n', tuned: '--mca routed_radix 4\n' };
    const env = { PRTE_MCA_routed_radix: '2', OMPI_MCA_routed_radix: '3' };
    expect(
      [
        paramsOf('p', { files }),
        paramsOf('p', { files, env: { PRTE_MCA_routed_radix: '2' } }),
        paramsOf('p', { files, env }),
        paramsOf('--tune tuned p', { files, env }),
        paramsOf('-mca routed_radix 9 --prtemca routed_radix 5 --tune tuned p', { files, env }),
      ].map((params) => params.routed_radix),
    ).to.deep.equal([1, 2, 3, 4, 5]);
  });

  it('yield to a stronger source that says the opposite under another name', () => {
    const env = { OMPI_MCA_rmaps_base_oversubscribe: '1', OMPI_MCA_rmaps_base_mapping_policy: 'ppr:1:node' };
    expect(() => plan('-H a:1 -N 2 --nooversubscribe p', { env })).to.throw('not enough slots');
    expect(hostsIn('-H a:1 -N 2 p', { env })).to.equal('a a');
    expect(
      hostsIn('-H a:1 -np 2 p', { env: { PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe' } }),
    ).to.equal('a a');
  });

  it('are read from a file as people write it', () => {
    const text =
      '\ufeff# mine\r\n\r\n plm_ssh_args="-o A=b # c" # why\r\nrouted_radix\t=  8 # small\r\nbtl = ^openib\r\n-x A=1 --mca pml ob1';
    const options = { files: { [USER_FILE]: text } };
    expect(paramsOf('p', options)).to.include({ plm_rsh_args: '-o A=b # c', routed_radix: 8 });
    expect(envOf('p', options)).to.deep.equal(['OMPI_MCA_btl=^openib', 'OMPI_MCA_pml=ob1', 'A=1']);
    expect(envOf('p', { ...options, env: { OMPI_MCA_btl: 'self' } })).to.not.include('OMPI_MCA_btl=^openib');
  });

  it('reach the ranks unchecked if they are not ours', () => {
    expect(
      envOf('-mca pml ob1 --mca btl_base_verbose max --mca routed_radix 2 --pmixmca gds hash p'),
    ).to.deep.equal(['OMPI_MCA_pml=ob1', 'OMPI_MCA_btl_base_verbose=max', 'PMIX_MCA_gds=hash']);
    const { commands } = parse('-n 1 --mca pml a p : -n 1 --mca pml b q').request;
    expect(commands.map(({ env }) => env.join())).to.deep.equal(['OMPI_MCA_pml=a', 'OMPI_MCA_pml=b']);
  });

  it('are checked, and a fault is named by its source', () => {
    expect(() => parse('--mca routed_radix 0 p')).to.throw(
      'MCA parameter routed_radix must be a whole number',
    );
    expect(() => parse('p', { env: { OMPI_MCA_rmaps_base_oversubscribe: 'maybe' } })).to.throw(
      'OMPI_MCA_rmaps_base_oversubscribe must be true or false',
    );
    const withFile = (text) => () => parse('p', { files: { [USER_FILE]: text } });
    expect(withFile('routed_radix = x\n')).to.throw(
      /routed_radix in parameter file .*mca-params.conf must be/,
    );
    expect(withFile('\nrouted_radix 4\n')).to.throw('line 2: expected "key = value"');
    expect(withFile('-np 4\n')).to.throw('only --mca and -x');
  });

  it("earn a warning if they are the runtime's and we would ignore them", () => {
    expect(
      parse('--mca plm_rsh_agnet x p', { env: { PRTE_MCA_prte_fork_agent: 'y' } }).warnings,
    ).to.deep.equal([
      'PRTE_MCA_prte_fork_agent has no effect on this launcher',
      'MCA parameter plm_rsh_agnet has no effect on this launcher; did you mean plm_rsh_agent?',
    ]);
    const env = {
      OMPI_MCA_orte_keep_fqdn_hostnames: 'true',
      OMPI_MCA_orte_app_num: '0',
      OMPI_MCA_routed_radix: '',
    };
    expect(parse('--mca oob_tcp_if_include eth0 --mca pml ob1 p', { env }).warnings).to.deep.equal([]);
  });
});
