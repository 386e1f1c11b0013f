"""Trains a small transformer. Any number of ranks prints the same digest, also after a resume:

python data_parallel.py
torchrun --nproc-per-node 3 data_parallel.py
torchrun --nproc-per-node 2 data_parallel.py --steps 2 --checkpoint half.pt
torchrun --nproc-per-node 4 data_parallel.py --checkpoint half.pt

With --device cuda, each rank takes a GPU of its own.
"""

import argparse
import hashlib
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import samebits.torch

WORDS = 100
WIDTH = 32
MICRO_BATCHES = 10


def train(steps: int, device: str, checkpoint: Path | None = None) -> str:
    rank, ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    # Every rank starts from the same weights.
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(WIDTH, 4, 64, dropout=0.1, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    done = 0
    if checkpoint is not None and checkpoint.exists():
        done, weights, moments = torch.load(checkpoint, map_location="cpu")
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)

    gradients = samebits.torch.Gradients(model.parameters())
    for step in range(done, steps):
        optimizer.zero_grad()
        for number in range(rank, MICRO_BATCHES, ranks):
            # A micro-batch's data and dropout follow from its number, and not from the rank that gets it.
            torch.manual_seed(step * MICRO_BATCHES + number)
            tokens = torch.randint(WORDS, (4, 16)).to(device)
            nn.functional.cross_entropy(model(tokens).mT, tokens.flip(1)).backward()
            gradients.add()
        gradients.finish()
        optimizer.step()

    if checkpoint is not None and rank == 0 and steps > done:
        torch.save((steps, model.state_dict(), optimizer.state_dict()), checkpoint)
    weights = nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(weights.numpy(force=True)).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--checkpoint", type=Path, help="resume from it if it exists, and save to it")
    arguments = parser.parse_args()
    # PyTorch's sums on the CPU depend on its number of threads, which torchrun changes.
    torch.set_num_threads(1)
    samebits.torch.enable()
    if "RANK" in os.environ:
        if arguments.device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
    print(f"weights {train(arguments.steps, arguments.device, arguments.checkpoint)}\n", end="")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
