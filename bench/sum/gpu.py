"""Sums, means and extremes of CUDA tensors, beside PyTorch's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import LONG, beside_pytorch, checked_on_cpu, normal, type_name
from bench.harness.records import within

import samebits


def views() -> Iterator[tuple[str, torch.Tensor, int | tuple[int, ...] | None]]:
    for axis in (0, 1):
        yield "", normal(8192, 4096, dtype=torch.bfloat16), axis
        yield "", normal(1000, 1000), axis
        yield "", normal(3_000_000, 3), axis
        yield "", normal(50_000, 200, dtype=torch.float64), axis
        yield "cropped", normal(5000, 5000)[7:-7, 3:-4], axis
        yield "transposed", normal(10_000, 10_000).T, axis
    yield "cropped", normal(5000, 5000)[7:-7, 3:-4], None
    yield "", normal(64, 256, 56, 56), (0, 2, 3)
    yield "", normal(64, 256, 56, 56, dtype=torch.float16), 1
    yield "", normal(256, 2048, 7, 7), (2, 3)
    yield "channels last", normal(64, 56, 56, 256).permute(0, 3, 1, 2), (0, 2, 3)


def axes() -> Cases:
    """sum, mean, max and argmax along the axes of dense, cropped and transposed arrays."""
    calls: dict[str, Any] = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "argmax": torch.argmax}
    for layout, x, axis in views():
        words = " ".join(filter(None, (type_name(x), layout, str(tuple(x.shape)), f"over {axis}")))
        for name, peer in calls.items():
            if name != "argmax" or not isinstance(axis, tuple):
                ours = partial(getattr(samebits, name), axis=axis)
                peers: Any = {"PyTorch": partial(peer, x) if axis is None else partial(peer, x, dim=axis)}
                yield checked_on_cpu(f"{name}, {words}", ours, (x,), peers, within(1.25, plus_us=5))


def short() -> Cases:
    """Whole sums of up to 3 million float32, from Python."""
    for length in 1000, 100_000, 500_000, 1_000_000, 3_000_000:
        x, bar = normal(length), within(1.25, plus_us=2)
        yield checked_on_cpu(
            f"sum of {length:,}", samebits.sum, (x,), {"PyTorch": partial(torch.sum, x)}, bar
        )


def kinds() -> Cases:
    """2^26 elements in other types, strides and shapes, and their extremes."""
    x = normal(LONG)
    yield beside_pytorch("sum, bfloat16", samebits.sum, torch.sum, x.bfloat16())
    yield beside_pytorch("sum, int32", samebits.sum, torch.sum, (1000 * x).int())
    yield beside_pytorch("sum, every other element", samebits.sum, torch.sum, x[::2])
    yield beside_pytorch("sum, unaligned", samebits.sum, torch.sum, x[1:])
    yield beside_pytorch("max", samebits.max, torch.max, x)
    yield beside_pytorch("argmax", samebits.argmax, torch.argmax, x)
    for name, columns in ("sum", 4), ("sum", 64), ("sum", 8192), ("sum", 1 << 22), ("argmax", 8192):
        table = x.view(-1, columns)
        for axis in (0, 1):
            ours, peer = partial(getattr(samebits, name), axis=axis), partial(getattr(torch, name), dim=axis)
            yield beside_pytorch(f"{name}, {len(table)} x {columns}, axis {axis}", ours, peer, table)
