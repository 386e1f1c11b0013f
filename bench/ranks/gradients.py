"""Gradients that are the same for any number of ranks, beside the usual ones."""

import copy
import os
import tempfile
from functools import partial
from multiprocessing import SimpleQueue
from typing import Any

import torch
import torch.distributed as dist
from bench.harness.cases import Case, Cases
from bench.harness.gpu import GPU, normal
from bench.harness.records import Times, within
from bench.harness.timing import Calls, Stopwatch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import samebits.torch

ROUNDS = 7
# DDP rebuilds its buckets after the first round.
WARM_UPS = 2
# Six such layers have 25 million parameters.
WIDTH = 2048


def time_hook(rank: int, count: int, store: str, records: Any) -> None:
    """The batch is small, so that the exchange is a large part of the step."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # As under torchrun.
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", world_size=count, rank=rank)
    torch.manual_seed(rank)
    layers = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(6)))
    plain, ours = (DistributedDataParallel(copy.deepcopy(layers)) for _ in range(2))
    ours.register_comm_hook(None, samebits.torch.mean_hook)
    batch = torch.randn(16, WIDTH)

    def step(model: Any) -> None:
        model.zero_grad()
        model(batch).square().sum().backward()

    def is_close() -> bool:
        pairs = zip(plain.parameters(), ours.parameters(), strict=True)
        return all((a.grad - b.grad).norm() <= 1e-6 * a.grad.norm() for a, b in pairs)

    timer = partial(Stopwatch(wait=lambda _: dist.barrier()).in_turns, rounds=ROUNDS, warm_ups=WARM_UPS)
    name = f"mean_hook, {count} ranks"
    record = Case(
        name, partial(step, ours), {"DDP": partial(step, plain)}, is_close, timer, within(1.25)
    ).measure()
    if rank == 0:
        records.put(record)
    dist.destroy_process_group()


def cpu_mean_hook() -> Cases:
    """A step of DistributedDataParallel with mean_hook, on 2 to 4 ranks over gloo."""
    records: Any = SimpleQueue()
    for count in (2, 3, 4):
        with tempfile.TemporaryDirectory() as folder:
            arguments = count, f"{folder}/store", records
            torch.multiprocessing.start_processes(time_hook, arguments, count, start_method="fork")
        yield records.get()


def adds_case(micro_batches: int, size: int = 10**8) -> Case:
    weight = nn.Parameter(torch.empty(size, device="cuda"))
    given = [1e-3 * normal(size) for _ in range(2)]
    totals, plain_total = samebits.torch.Gradients([weight]), torch.zeros(size, device="cuda")

    def add_plainly() -> None:
        for number in range(micro_batches):
            plain_total.add_(given[number % 2])

    def add_exactly() -> None:
        for number in range(micro_batches):
            weight.grad = given[number % 2]
            totals.add()
        totals.finish()

    def timer(calls: Calls) -> Times:
        """A time is for one micro-batch, with its part of `finish`."""
        return {name: time / micro_batches for name, time in GPU.in_turns(calls, ROUNDS, WARM_UPS).items()}

    def is_correct() -> bool:
        """Halving is exact, so the plain mean of two numbers is rounded once too."""
        return bool(torch.equal(weight.grad, (given[0] + given[1]) / 2))

    name = f"{micro_batches} micro-batches"
    return Case(name, add_exactly, {"add_": add_plainly}, is_correct, timer, within(8), elements=size)


def gradients() -> Cases:
    """Gradients.add of 10^8 float32 on one rank, beside add_."""
    return map(adds_case, (2, 8, 10, 32))
