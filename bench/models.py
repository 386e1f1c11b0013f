"""Training steps of PyTorch Geometric's networks, by default and under samebits.torch.exact.

A case is correct if every run under the switch ends with the same bits, and its first loss is the default's.
"""

import copy
import hashlib
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from records import Record
from torch_tools import deterministic_flag
from zoo.graphs import geometric, random_edges

import samebits.torch

# A model, and a function that gives its loss.
Training = tuple[torch.nn.Module, Callable[[], torch.Tensor]]

# Nodes and edges.
LARGE_GRAPH = 169_343, 2_315_598
SMALL_GRAPH = 2_708, 10_556
STEPS = 10
WARM_UP_STEPS = 3
LEAST_ROUNDS = 3
# Short steps are the host's time, which varies, so they take more rounds.
LEAST_MILLISECONDS = 800


@dataclass
class Run:
    milliseconds: float
    first_loss: float
    weights: str
    peak_bytes: int


def train(training: Training, start: dict[str, torch.Tensor], on_gpu: bool) -> Run:
    model, find_loss = training
    model.load_state_dict(start)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    torch.manual_seed(1)
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    times, losses = [], []
    for _ in range(STEPS):
        began = time.perf_counter()
        optimizer.zero_grad()
        loss = find_loss()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        times.append(1e3 * (time.perf_counter() - began))
    peak = torch.cuda.max_memory_allocated() if on_gpu else 0
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach().view(torch.uint8).cpu().numpy()
    return Run(statistics.median(times[WARM_UP_STEPS:]), losses[0], hashlib.sha1(weights).hexdigest(), peak)


def graph_network(name: str, size: tuple[int, int], device: str, compiled: bool) -> Training:
    """Three layers, 256 wide."""
    nodes, edges = size
    with torch.device(device):
        edge_index = random_edges(nodes, edges / nodes)
        features, labels = torch.randn(nodes, 128), torch.randint(40, (nodes,))
    model = getattr(geometric(), name)(128, 256, 3, 40, **({"heads": 4} if name == "GAT" else {})).to(device)
    forward = torch.compile(model) if compiled else model
    return model, lambda: torch.nn.functional.cross_entropy(forward(features, edge_index), labels)


@dataclass(frozen=True)
class Row:
    networks: tuple[str, ...]
    size: tuple[int, int]
    # The most time that a step may take, over the default's.
    limit: float
    device: str = "cuda"
    compiled: bool = False


ROWS = {
    "M1": Row(("GCN", "GAT", "GraphSAGE"), LARGE_GRAPH, 0.85),
    "M2": Row(("GCN", "GAT"), SMALL_GRAPH, 1.05),
    "M3": Row(("GraphSAGE",), LARGE_GRAPH, 0.85, compiled=True),
    "D8": Row(("GCN", "GAT"), SMALL_GRAPH, 1.3, device="cpu"),
}


def measure(name: str, network: str) -> Record:
    row = ROWS[name]
    torch.manual_seed(0)
    training = graph_network(network, row.size, row.device, row.compiled)
    run = partial(train, training, copy.deepcopy(training[0].state_dict()), row.device == "cuda")

    default: list[Run] = []
    ours: list[Run] = []
    while len(ours) < LEAST_ROUNDS or STEPS * sum(each.milliseconds for each in ours) < LEAST_MILLISECONDS:
        default.append(run())
        with samebits.torch.exact(strict=True):
            ours.append(run())
    usual = min(each.milliseconds for each in default)
    with deterministic_flag():
        peers = {"default": usual, "deterministic mode": run().milliseconds}

    notes = [
        f"{row.limit} x default",
        f"{len({each.weights for each in default})} results in {len(default)} default runs",
    ]
    if row.device == "cuda":
        notes.append(f"peak memory {ours[-1].peak_bytes / default[-1].peak_bytes:.2f} x")
    is_close = math.isclose(ours[0].first_loss, default[0].first_loss, rel_tol=1e-2)
    repeats = len({each.weights for each in ours}) == 1
    best = min(each.milliseconds for each in ours)
    return Record(
        name, network, "", 0, 0, best, peers, repeats and is_close, row.limit * usual, "; ".join(notes)
    )


def main() -> None:
    # The deterministic flag asks for it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for name in sys.argv[1:]:
        for network in ROWS[name].networks:
            measure(name, network).print()


if __name__ == "__main__":
    main()
