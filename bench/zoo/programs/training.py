"""What the programs share: seeds, sizes, the usual training step, and a digest of the weights."""

import hashlib
import importlib
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from bench.zoo.programs import PROGRAMS
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Training:
    model: torch.nn.Module
    # Updates the weights once, and gives the loss.
    step: Callable[[], Tensor]

    def digest(self) -> str:
        """Weights that are all NaN would repeat for no good reason, so they are an error."""
        digest = hashlib.sha1()
        for name, tensor in self.model.state_dict().items():
            if tensor.isnan().any():
                raise FloatingPointError(f"training has left NaN in {name}")
            digest.update(tensor.flatten().cpu().view(torch.uint8).numpy())
        return digest.hexdigest()[:16]


def start(name: str) -> Training:
    """Seed everything, and build the program's model and its batch."""
    program = getattr(importlib.import_module(f"bench.zoo.programs.{PROGRAMS[name]}"), name)
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    # An earlier program of this process may have turned it on.
    torch.backends.cudnn.benchmark = False
    with torch.device(DEVICE):
        training: Training = program()
    return training


def size(on_gpu: int, on_cpu: int) -> int:
    """A step is real work for a GPU. On a CPU it only shows that the program runs."""
    return on_gpu if DEVICE == "cuda" else on_cpu


def descend(
    model: torch.nn.Module, find_loss: Callable[[], Tensor], optimizer: Any = None, bfloat16: bool = False
) -> Training:
    """The usual step, by default with AdamW."""
    model.to(DEVICE).train()
    optimizer = optimizer or torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> Tensor:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            loss = find_loss()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return Training(model, step)


def skewed(limit: int, *shape: int) -> Tensor:
    """Numbers below `limit`, of which the small ones are commoner, as words and products are."""
    return (torch.rand(shape, dtype=torch.float64) ** 3 * limit).long()


def transformer(family: str, task: str, **options: Any) -> Any:
    import transformers

    return getattr(transformers, family + task)(getattr(transformers, f"{family}Config")(**options))
