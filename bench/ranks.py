"""Time a step of DistributedDataParallel with `mean_hook` on gloo, and `Gradients.add` on a GPU."""

import copy
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from records import Record
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import samebits.torch

HOOK_BAR = 1.25
ADD_BAR = 8
ROUNDS = 7
# Six such layers have 25 million parameters.
WIDTH = 2048


def seconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    wait()
    start = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - start


def median_milliseconds(calls: list[Callable[[], object]], wait: Callable[[], object]) -> list[float]:
    """The calls take turns. Two rounds warm them up, since DDP rebuilds its buckets after the first."""
    rounds = [[seconds(call, wait) for call in calls] for _ in range(2 + ROUNDS)]
    return [1e3 * statistics.median(times) for times in zip(*rounds[2:], strict=True)]


def time_hook(rank: int, count: int, store: str) -> None:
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

    def stepper(model: Any) -> Callable[[], None]:
        def step() -> None:
            model.zero_grad()
            model(batch).square().sum().backward()

        return step

    usual, exact = median_milliseconds([stepper(plain), stepper(ours)], dist.barrier)
    pairs = list(zip(plain.parameters(), ours.parameters(), strict=True))
    is_close = all((a.grad - b.grad).norm() <= 1e-6 * a.grad.norm() for a, b in pairs)
    if rank == 0:
        size, case = sum(a.numel() for a, _ in pairs), f"mean_hook, {count} ranks"
        Record(
            "R1", case, "", size, size, exact, {"DDP": usual}, is_close, HOOK_BAR * usual, f"{HOOK_BAR} x DDP"
        ).print()
    dist.destroy_process_group()


def time_adds(micro_batches: int, size: int = 10**8) -> Record:
    """A time is for one micro-batch, with its part of `finish`."""
    weight = nn.Parameter(torch.empty(size, device="cuda"))
    given = [1e-3 * torch.randn(size, device="cuda") for _ in range(2)]
    gradients, total = samebits.torch.Gradients([weight]), torch.zeros(size, device="cuda")

    def add_plainly() -> None:
        for number in range(micro_batches):
            total.add_(given[number % 2])

    def add_exactly() -> None:
        for number in range(micro_batches):
            weight.grad = given[number % 2]
            gradients.add()
        gradients.finish()

    times = median_milliseconds([add_plainly, add_exactly], torch.cuda.synchronize)
    usual, exact = (each / micro_batches for each in times)
    # Halving is exact, so the plain mean of two numbers is rounded once too.
    is_right = torch.equal(weight.grad, (given[0] + given[1]) / 2)
    case, bar = f"Gradients, {micro_batches} micro-batches", f"{ADD_BAR} x add_"
    return Record("R2", case, "", size, size, exact, {"add_": usual}, is_right, ADD_BAR * usual, bar)


def main(rows: list[str]) -> None:
    for count in (2, 3, 4) if "R1" in rows else ():
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.start_processes(
                time_hook, (count, f"{folder}/store"), count, start_method="fork"
            )
    for micro_batches in (2, 8, 10, 32) if "R2" in rows else ():
        time_adds(micro_batches).print()


if __name__ == "__main__":
    main(sys.argv[1:])
