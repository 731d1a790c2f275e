import { expect } from 'chai';
import { countGpus } from '../../src/plm/slurm/gpus.ts';

describe("a Slurm job's GPUs", () => {
  it('are counted for each node, of whatever type and beside other resources', () => {
    const details = `JobId=7 JobName=train
   NumNodes=5 NumCPUs=40
   JOB_GRES=gpu:9
     Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:2(IDX:0-1)
     Nodes=n3 CPU_IDs=0-3,8-11 Mem=100 GRES=nic:1(IDX:0),gpu:a100:1(IDX:0),gpu:2080:2(IDX:1,3)
     Nodes=n4 CPU_IDs=0-7 Mem=0 GRES=gpu:1g.5gb:2(IDX:0-1)
     Nodes=n5 CPU_IDs=0-7 Mem=0 GRES=
`;
    expect(Object.fromEntries(countGpus(details))).to.eql({ n1: 2, n2: 2, n3: 3, n4: 2, n5: 0 });
  });
});
