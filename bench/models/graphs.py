"""Training steps of PyTorch Geometric's networks, by default and under samebits.torch.exact.

A case is correct if every run under the switch ends with the same bits, and its first loss is the default's.
"""

import copy
import hashlib
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import deterministic_flag
from bench.harness.records import Record, within
from bench.zoo.programs.graphs import geometric, random_edges

import samebits.torch

# The deterministic flag asks for it.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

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


def measure(network: str, size: tuple[int, int], limit: float, device: str, compiled: bool = False) -> Record:
    """A step may take `limit` times the default's."""
    torch.manual_seed(0)
    training = graph_network(network, size, device, compiled)
    run = partial(train, training, copy.deepcopy(training[0].state_dict()), device == "cuda")

    default: list[Run] = []
    ours: list[Run] = []
    while len(ours) < LEAST_ROUNDS or STEPS * sum(each.milliseconds for each in ours) < LEAST_MILLISECONDS:
        default.append(run())
        with samebits.torch.exact(strict=True):
            ours.append(run())
    usual = min(each.milliseconds for each in default)
    with deterministic_flag():
        peers = {"default": usual, "deterministic mode": run().milliseconds}

    notes = [f"{len({each.weights for each in default})} results in {len(default)} default runs"]
    if device == "cuda":
        notes.append(f"peak memory {ours[-1].peak_bytes / default[-1].peak_bytes:.2f} x")
    is_close = math.isclose(ours[0].first_loss, default[0].first_loss, rel_tol=1e-2)
    repeats = len({each.weights for each in ours}) == 1
    best = min(each.milliseconds for each in ours)
    return Record(network, best, peers, repeats and is_close).held_to(within(limit, "default"), *notes)


def large_graph() -> Cases:
    """GCN, GAT and GraphSAGE on 2.3 million edges, under the switch."""
    return (measure(network, LARGE_GRAPH, 0.85, "cuda") for network in ("GCN", "GAT", "GraphSAGE"))


def large_graph_compiled() -> Cases:
    """GraphSAGE on 2.3 million edges, under the switch and torch.compile."""
    yield measure("GraphSAGE", LARGE_GRAPH, 0.85, "cuda", compiled=True)


def small_graph() -> Cases:
    """GCN and GAT on 10,556 edges, under the switch."""
    return (measure(network, SMALL_GRAPH, 1.05, "cuda") for network in ("GCN", "GAT"))


def cpu_small_graph() -> Cases:
    """GCN and GAT on 10,556 edges, under the switch, on all cores."""
    return (measure(network, SMALL_GRAPH, 1.3, "cpu") for network in ("GCN", "GAT"))
