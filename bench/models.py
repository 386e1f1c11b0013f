"""Training steps of library models, by default and under samebits.torch.exact.

A case is correct if every run under the switch ends with the same bits, and its first loss is the default's.
"""

import contextlib
import copy
import hashlib
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import library_models as models
import torch
from library_models import LARGE_GRAPH, SMALL_GRAPH, Training
from records import Record
from torch_tools import deterministic_flag

import samebits.torch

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


def measure(row: str, case: str, build: Callable[[str], Training], limit: float) -> Iterator[Record]:
    device = "cpu" if row == "D8" else "cuda"
    torch.manual_seed(0)
    training = build(device)
    run = partial(train, training, copy.deepcopy(training[0].state_dict()), device == "cuda")

    default: list[Run] = []
    ours: list[Run] = []
    flagged: list[Run] = []
    while len(ours) < LEAST_ROUNDS or STEPS * sum(each.milliseconds for each in ours) < LEAST_MILLISECONDS:
        default.append(run())
        with samebits.torch.exact() as report:
            ours.append(run())
        if row == "M5":
            with samebits.torch.exact() as flagged_report, deterministic_flag():
                flagged.append(run())
    usual = min(each.milliseconds for each in default)
    peers = {"default": usual}
    # Some models have an operator that the flag refuses.
    with contextlib.suppress(RuntimeError), deterministic_flag():
        peers["deterministic mode"] = run().milliseconds

    def record(name: str, runs: list[Run], remaining: Collection[str]) -> Record:
        is_close = math.isclose(runs[0].first_loss, default[0].first_loss, rel_tol=1e-2)
        notes = [
            f"{limit} x default",
            f"{len({each.weights for each in default})} results in {len(default)} default runs",
        ]
        if device == "cuda":
            notes.append(f"peak memory {runs[-1].peak_bytes / default[-1].peak_bytes:.2f} x")
        if remaining:
            notes.append("remaining: " + ", ".join(remaining))
        repeats = len({each.weights for each in runs}) == 1
        best = min(each.milliseconds for each in runs)
        return Record(row, name, "", 0, 0, best, peers, repeats and is_close, limit * usual, "; ".join(notes))

    yield record(case, ours, report.remaining)
    if flagged:
        yield record(f"{case}, flag on", flagged, flagged_report.remaining)


def graphs(
    size: tuple[int, int], *names: str, compiled: bool = False
) -> dict[str, Callable[[str], Training]]:
    return {name: partial(models.graph_network, name, size, compiled=compiled) for name in names}


# The most time that each row may take, over the default's.
ROWS: dict[str, tuple[float, dict[str, Callable[[str], Training]]]] = {
    "M1": (0.85, graphs(LARGE_GRAPH, "GCN", "GAT", "GraphSAGE")),
    "M2": (1.1, graphs(SMALL_GRAPH, "GCN", "GAT")),
    "M3": (1.4, graphs(LARGE_GRAPH, "GraphSAGE", compiled=True)),
    "M4": (1.05, {"SchNet": models.schnet, "Mixtral": models.mixtral}),
    "M5": (1.2, {"RT-DETR": models.rt_detr, "SegFormer": models.segformer}),
    "D8": (1.3, graphs(SMALL_GRAPH, "GCN", "GAT")),
}


def main() -> None:
    # The deterministic flag asks for the first. Convolutions stay PyTorch's, and repeat only with the second.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    for row in sys.argv[1:]:
        limit, cases = ROWS[row]
        for case, build in cases.items():
            for record in measure(row, case, build, limit):
                record.print()


if __name__ == "__main__":
    main()
