"""Reads a loss back in every step, inside an NVTX range, after joining a group of one rank."""

import torch

store = torch.distributed.HashStore()
torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
values = torch.ones(1024, device="cuda")
torch.distributed.all_reduce(values)
total = 0.0
for step in range(20_000):
    torch.cuda.nvtx.range_push(f"step {step}")
    loss = (values * 2).sum()
    total += loss.item()
    torch.cuda.nvtx.range_pop()
print(total)
torch.distributed.destroy_process_group()
