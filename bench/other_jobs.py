"""GPU jobs that have no bar, beside PyTorch's nearest inexact call. The CPU back end checks each result."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from records import Record
from torch_tools import make_keys, milliseconds

import samebits
from samebits._typing import Reduction

LENGTH = 1 << 26
# Its name, our call and PyTorch's, and the tensors that both take.
Job = tuple[str, Callable[..., Any], Callable[..., Any], tuple[torch.Tensor, ...]]


def whole_arrays_and_axes(x: torch.Tensor) -> Iterator[Job]:
    yield "sum, bfloat16", samebits.sum, torch.sum, (x.bfloat16(),)
    yield "sum, int32", samebits.sum, torch.sum, ((1000 * x).int(),)
    yield "sum, every other element", samebits.sum, torch.sum, (x[::2],)
    yield "sum, unaligned", samebits.sum, torch.sum, (x[1:],)
    yield "max", samebits.max, torch.max, (x,)
    yield "argmax", samebits.argmax, torch.argmax, (x,)
    for columns in (4, 64, 8192, 1 << 22):
        table = x.view(-1, columns)
        for axis in (0, 1):
            name = f"{len(table)} x {columns}, axis {axis}"
            yield f"sum, {name}", partial(samebits.sum, axis=axis), partial(torch.sum, dim=axis), (table,)
    for axis in (0, 1):
        ours, peer = partial(samebits.argmax, axis=axis), partial(torch.argmax, dim=axis)
        yield f"argmax, 8192 x 8192, axis {axis}", ours, peer, (x.view(-1, 8192),)


def scatter_job(
    name: str, values: torch.Tensor, keys: torch.Tensor, bins: int, reduce: Reduction = "sum"
) -> Job:
    def peer(values: torch.Tensor, keys: torch.Tensor) -> torch.Tensor:
        out = values.new_zeros((bins, *values.shape[1:]))
        if keys.shape != values.shape:
            return out.index_add_(0, keys, values)
        return out.scatter_reduce_(0, keys, values, "amax" if reduce == "argmax" else reduce)

    ours = partial(samebits.scatter, size=bins, reduce=reduce, on_bad_index="drop")
    return f"scatter {name}, {bins} bins", ours, peer, (values, keys)


def scatters(x: torch.Tensor) -> Iterator[Job]:
    for bins in (1000, 1 << 20):
        keys = make_keys(LENGTH, bins, "uniform", torch.int64)
        yield scatter_job("float32", x, keys, bins)
        yield scatter_job("bfloat16", x.bfloat16(), keys, bins)
        yield scatter_job("int32", (1000 * x).int(), keys, bins)
        yield scatter_job("mean", x, keys, bins, "mean")
        yield scatter_job("argmax", x, keys, bins, "argmax")
        for width in (3, 16):
            rows = LENGTH // width
            yield scatter_job(f"rows of {width}", x[: rows * width].view(rows, width), keys[:rows], bins)
        yield scatter_job("elements of rows of 16", x.view(-1, 16), keys.view(-1, 16), bins)


def listed_edges_and_groups(x: torch.Tensor) -> Iterator[Job]:
    edges = torch.linspace(-2, 2, 1001) ** 3

    def bucket_counts(x: torch.Tensor) -> torch.Tensor:
        return torch.bincount(torch.bucketize(x, edges.to(x.device)))

    def unique_sums(keys: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        distinct, ranks = torch.unique(keys, return_inverse=True)
        return x.new_zeros(len(distinct)).index_add_(0, ranks, x)

    yield "histogram, 1000 listed bins", lambda x: samebits.histogram(x, edges)[0], bucket_counts, (x,)
    sparse = make_keys(LENGTH, 1 << 20, "uniform", torch.int64) * 0x9E3779B97F4A7C1
    yield "group_by, 2^20 sparse keys", lambda *data: samebits.group_by(*data)[1], unique_sums, (sparse, x)


def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(LENGTH, device="cuda")
    for jobs in (whole_arrays_and_axes, scatters, listed_edges_and_groups):
        for name, ours, peer, tensors in jobs(x):
            result = ours(*tensors).cpu()
            Record(
                "others",
                name,
                "",
                result.numel(),
                tensors[0].numel(),
                ours_ms=milliseconds(partial(ours, *tensors)),
                peers_ms={"PyTorch": milliseconds(partial(peer, *tensors))},
                correct=torch.equal(result, ours(*(tensor.cpu() for tensor in tensors))),
            ).print()


if __name__ == "__main__":
    main()
