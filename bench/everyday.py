"""Everyday GPU calls from Python, beside PyTorch: everyday.py ROW... prints a line of JSON a case."""

import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from everyday_jobs import JOBS, Job
from records import Record
from torch_tools import loop_milliseconds, make_keys, racy_scatters

import samebits

MICROSECOND = 1e-3
LONG = 1 << 26


def rows_of(job: Job) -> tuple[torch.Tensor, torch.Tensor]:
    shape = (job.rows, job.width) if job.width > 1 else (job.rows,)
    values = torch.randn(shape, device="cuda", dtype=getattr(torch, job.dtype))
    if job.keys == "sorted":
        return values, make_keys(job.rows, job.bins, "uniform", torch.int64).sort().values
    return values, make_keys(job.rows, job.bins, job.keys, torch.int64)


def agrees_with_cpu(call: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> bool:
    found, expected = call(*tensors).cpu(), call(*(tensor.cpu() for tensor in tensors))
    return bool(torch.equal(found.reshape(-1).view(torch.uint8), expected.reshape(-1).view(torch.uint8)))


def scatter_record(job: Job, in_place: bool) -> Record:
    values, keys = rows_of(job)
    out = values.new_zeros((job.bins, *values.shape[1:])) if in_place else None
    scatter = partial(samebits.scatter, size=job.bins, on_bad_index="drop")
    ours = partial(scatter, values, keys, out=out, accumulate=in_place)
    # The slow strategy that an index for each element takes checks the fast one.
    expected = scatter(values, keys.int().view(-1, *[1] * (values.ndim - 1)).expand_as(values).contiguous())
    correct = torch.equal(ours(), expected)
    ours_ms, host_ms = loop_milliseconds(ours)
    peers = {
        name: loop_milliseconds(peer)[0] for name, peer in racy_scatters(values, keys, job.bins, out).items()
    }
    return Record(
        "E2",
        job.name + (", in place" if in_place else ""),
        job.keys,
        job.bins,
        values.numel(),
        ours_ms,
        peers,
        correct,
        limit_ms=1.5 * min(peers.values()) + 15 * MICROSECOND,
        bar="1.5 x PyTorch + 15 us",
        host_ms=host_ms,
    )


def scatters() -> Iterator[Record]:
    for in_place in (False, True):
        records = [scatter_record(job, in_place) for job in JOBS]
        yield from records
        peer_ms = statistics.geometric_mean(min(record.peers_ms.values()) for record in records)
        yield Record(
            "E2",
            "geometric mean" + (", in place" if in_place else ""),
            "",
            0,
            0,
            statistics.geometric_mean(record.ours_ms for record in records),
            {"PyTorch": peer_ms},
            all(record.correct for record in records),
            limit_ms=peer_ms / 1.1,
            bar="1.1 x faster than PyTorch",
        )


def views() -> Iterator[tuple[str, torch.Tensor, tuple[int, ...] | None]]:
    def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=dtype)

    for axis in (0, 1):
        yield "", normal(8192, 4096, dtype=torch.bfloat16), (axis,)
        yield "", normal(1000, 1000), (axis,)
        yield "", normal(3_000_000, 3), (axis,)
        yield "", normal(50_000, 200, dtype=torch.float64), (axis,)
        yield "cropped", normal(5000, 5000)[7:-7, 3:-4], (axis,)
        yield "transposed", normal(10_000, 10_000).T, (axis,)
    yield "cropped", normal(5000, 5000)[7:-7, 3:-4], None
    yield "", normal(64, 256, 56, 56), (0, 2, 3)
    yield "", normal(64, 256, 56, 56, dtype=torch.float16), (1,)
    yield "", normal(256, 2048, 7, 7), (2, 3)
    yield "channels last", normal(64, 56, 56, 256).permute(0, 3, 1, 2), (0, 2, 3)


def axes() -> Iterator[Record]:
    calls: dict[str, Any] = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "argmax": torch.argmax}
    for layout, x, over in views():
        for name, peer in calls.items():
            if name == "argmax" and over is not None and len(over) > 1:
                continue
            axis = over[0] if over is not None and len(over) == 1 else over
            ours = partial(getattr(samebits, name), axis=axis)
            peer_ms = loop_milliseconds(partial(peer, x) if axis is None else partial(peer, x, dim=axis))[0]
            ours_ms, host_ms = loop_milliseconds(partial(ours, x))
            words = (str(x.dtype).removeprefix("torch."), layout, str(tuple(x.shape)), f"over {axis}")
            yield Record(
                "E4",
                f"{name}, {' '.join(filter(None, words))}",
                "",
                ours(x).numel(),
                x.numel(),
                ours_ms,
                {"PyTorch": peer_ms},
                agrees_with_cpu(ours, x),
                limit_ms=1.25 * peer_ms + 5 * MICROSECOND,
                bar="1.25 x PyTorch + 5 us",
                host_ms=host_ms,
            )


def beside(
    row: str,
    case: str,
    ours: Callable[..., torch.Tensor],
    data: tuple[torch.Tensor, ...],
    peer: tuple[str, float],
    factor: float,
) -> Record:
    return Record(
        row,
        case,
        "",
        ours(*data).numel(),
        data[0].numel(),
        loop_milliseconds(partial(ours, *data))[0],
        dict([peer]),
        agrees_with_cpu(ours, *data),
        limit_ms=factor * peer[1],
        bar=f"{factor:g} x {peer[0]}",
    )


def odd_values() -> Iterator[Record]:
    for width, bins in ((128, 50_000), (3, 100_000)):
        keys = make_keys((1 << 25) // width, bins, "uniform", torch.int64)
        ours = partial(samebits.scatter, size=bins, on_bad_index="drop")
        for dtype in (torch.float32, torch.float64):
            x = torch.randn(len(keys), width, device="cuda", dtype=dtype)
            normal = "normal values", loop_milliseconds(partial(ours, x, keys))[0]
            cases = [
                ("1% NaN", x.where(torch.rand_like(x) > 0.01, torch.nan), 1.5),
                ("all infinite", x * torch.inf, 1.5),
            ]
            if dtype == torch.float64:
                cases.append(("exponents span 120", x * torch.exp2(torch.randint_like(x, -60, 61)), 3))
            for name, values, factor in cases:
                case = f"{str(dtype).removeprefix('torch.')} rows of {width}, {name}"
                yield beside("E5", case, ours, (values, keys), normal, factor)


def uneven_bins() -> Iterator[Record]:
    x = torch.randn(LONG, device="cuda")
    even = "even bins", loop_milliseconds(partial(samebits.histogram, x, 200, (-5, 5)))[0]
    cubes = torch.linspace(-1.7, 1.7, 201) ** 3
    for name, values, edges in (("cubic", x, cubes), ("logarithmic", x.exp(), torch.logspace(-3, 3, 201))):
        yield beside("E6", f"200 {name} bins", partial(counts_between, edges), (values,), even, 2)


def counts_between(edges: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return samebits.histogram(x, edges)[0]


def few_groups() -> Iterator[Record]:
    x = torch.randn(LONG, device="cuda")
    for distinct in (10, 1000, 10_000):
        keys = make_keys(LONG, distinct, "uniform", torch.int64) * 0x9E3779B97F4A7C1
        read_keys, read_values = (loop_milliseconds(partial(torch.amax, array))[0] for array in (keys, x))
        yield beside("E7", f"{distinct} keys, counted", group_results, (keys,), ("read", read_keys), 4)
        yield beside(
            "E7", f"{distinct} keys, summed", group_results, (keys, x), ("read", read_keys + read_values), 4
        )


def group_results(*arrays: torch.Tensor) -> torch.Tensor:
    return samebits.group_by(*arrays)[1]


ROWS = {"E2": scatters, "E4": axes, "E5": odd_values, "E6": uneven_bins, "E7": few_groups}

if __name__ == "__main__":
    torch.manual_seed(0)
    for row_name in sys.argv[1:]:
        for measured in ROWS[row_name]():
            measured.print()
