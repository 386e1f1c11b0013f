"""An exact all-reduce over torch.distributed. Any number of processes prints the same totals:

torchrun --nproc-per-node 2 torch_distributed.py gloo
torchrun --nproc-per-node gpu torch_distributed.py nccl
"""

import os
import sys

import torch
import torch.distributed as dist

import samebits.torch


def main(backend: str) -> None:
    device = "cpu"
    if backend == "nccl":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    dist.init_process_group(backend)
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # Each of two bins takes 1e30, 1 and -1e30, a thousand times over.
    values = torch.tensor([1e30, 1, -1e30], device=device).repeat(2000)
    index = torch.arange(6000, device=device) % 2

    totals = samebits.Accumulator(2, dtype=torch.float32, device=device)
    totals.add(values[rank::ranks], index[rank::ranks])
    samebits.torch.all_reduce(totals)
    print(f"rank {rank} of {ranks}: {torch.from_dlpack(totals.result()).tolist()}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
