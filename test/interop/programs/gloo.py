"""A script written for torchrun: prints its rank, its local rank and the sum of all ranks."""

import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank())
dist.all_reduce(total)
print(dist.get_rank(), os.environ["LOCAL_RANK"], total.item())
dist.destroy_process_group()
