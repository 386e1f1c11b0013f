"""The GPU rows whose peers are PyTorch, CuPy and JAX: frameworks.py ROW... prints a line of JSON a case."""

import math
import os
import sys
from collections.abc import Iterator
from functools import partial

import torch
from records import Record
from torch_tools import SHAPES, make_keys, milliseconds, racy_scatters

import samebits


def bins_text(bins: int) -> str:
    return f"2^{bins.bit_length() - 1} bins" if bins >= 1 << 16 else f"{bins} bins"


def torch_max(values: torch.Tensor, keys: torch.Tensor, bins: int) -> torch.Tensor:
    return values.new_full((bins,), -math.inf).scatter_reduce_(0, keys, values, "amax")


def torch_add(values: torch.Tensor, keys: torch.Tensor, bins: int) -> torch.Tensor:
    return values.new_zeros((bins, *values.shape[1:])).index_add_(0, keys, values)


def torch_add_deterministic(values: torch.Tensor, keys: torch.Tensor, bins: int) -> torch.Tensor:
    torch.use_deterministic_algorithms(True)
    try:
        return torch_add(values, keys, bins)
    finally:
        torch.use_deterministic_algorithms(False)


def agrees_with_partition(values: torch.Tensor, keys: torch.Tensor, bins: int) -> bool:
    """An index of the values' own shape cannot be gathered as rows, so it takes another strategy."""
    each = keys.to(torch.int32)[:, None].expand_as(values).contiguous()
    return bool(torch.equal(samebits.scatter(values, keys, bins), samebits.scatter(values, each, bins)))


def scatter_max() -> Iterator[Record]:
    values = torch.randn(1 << 26, device="cuda")
    for bins in (16, 256, 4096, 1 << 16, 1 << 20, 1 << 24):
        factor = 1.0 if bins == 1 << 24 else 1.5
        for shape in SHAPES:
            keys = make_keys(len(values), bins, shape, torch.int32)
            ours = partial(samebits.scatter, values, keys, bins, reduce="max")
            # PyTorch widens the index to int64 itself, so it is spared that work.
            peer = partial(torch_max, values, keys.long(), bins)
            peer_ms = milliseconds(peer)
            if shape == "uniform":
                uniform_limit = peer_ms / factor
            yield Record(
                "G11",
                bins_text(bins),
                shape,
                bins,
                len(values),
                ours_ms=milliseconds(ours),
                peers_ms={"PyTorch amax": peer_ms},
                limit_ms=uniform_limit * (1 if shape == "uniform" else 1.5),
                bar=f"{factor:g} x faster than amax" if shape == "uniform" else "1.5 x the uniform limit",
                correct=torch.equal(ours(), peer()),
            )


def scatter_rows() -> Iterator[Record]:
    for dtype in (torch.float32, torch.bfloat16):
        values = torch.randn(1 << 22, 128, device="cuda", dtype=dtype)
        for bins in (1 << 10, 1 << 17, 1 << 20):
            for shape in SHAPES:
                keys = make_keys(len(values), bins, shape, torch.int64)
                peers = {name: milliseconds(peer) for name, peer in racy_scatters(values, keys, bins).items()}
                if shape == "uniform":
                    peers["deterministic"] = milliseconds(
                        partial(torch_add_deterministic, values, keys, bins)
                    )
                yield Record(
                    "G12",
                    f"{str(dtype).removeprefix('torch.')}, {bins_text(bins)}",
                    shape,
                    bins,
                    values.numel(),
                    ours_ms=milliseconds(partial(samebits.scatter, values, keys, bins)),
                    peers_ms=peers,
                    limit_ms=peers["index_add_"] / 3,
                    bar="3 x faster than index_add_",
                    correct=agrees_with_partition(values, keys, bins),
                )


def libraries() -> Iterator[Record]:
    """Scatter-add and a histogram beside each library's own. These have no bars."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import cupy
    import cupyx
    import jax

    segment_sum = jax.jit(jax.ops.segment_sum, static_argnums=2)

    def cupy_add(values: "cupy.ndarray", keys: "cupy.ndarray", bins: int) -> None:
        cupyx.scatter_add(cupy.zeros(bins, values.dtype), keys, values)

    def jax_add(values: "jax.Array", keys: "jax.Array", bins: int) -> None:
        segment_sum(values, keys, bins).block_until_ready()

    values = torch.randn(1 << 26, device="cuda")
    for bins in (256, 1 << 20):
        for shape in SHAPES[:2]:
            keys = make_keys(len(values), bins, shape, torch.int32)
            peers = {
                "index_add_": partial(torch_add, values, keys, bins),
                "deterministic": partial(torch_add_deterministic, values, keys, bins),
                "CuPy": partial(cupy_add, cupy.from_dlpack(values), cupy.from_dlpack(keys), bins),
                "JAX": partial(jax_add, jax.numpy.from_dlpack(values), jax.numpy.from_dlpack(keys), bins),
            }
            ours = partial(samebits.scatter, values, keys, bins)
            yield Record(
                "libraries",
                f"scatter-add, {bins_text(bins)}",
                shape,
                bins,
                len(values),
                ours_ms=milliseconds(ours),
                peers_ms={name: milliseconds(peer) for name, peer in peers.items()},
                correct=torch.equal(ours().cpu(), samebits.scatter(values.cpu(), keys.cpu(), bins)),
            )

    histogram = partial(samebits.histogram, values, 1000, (-5, 5))
    yield Record(
        "libraries",
        "histogram, 1000 bins",
        "normal",
        1000,
        len(values),
        ours_ms=milliseconds(histogram),
        peers_ms={
            "histc": milliseconds(partial(torch.histc, values, 1000, -5, 5)),
            "CuPy": milliseconds(partial(cupy.histogram, cupy.from_dlpack(values), 1000, (-5, 5))),
        },
        correct=torch.equal(histogram()[0].cpu(), samebits.histogram(values.cpu(), 1000, (-5, 5))[0]),
    )


ROWS = {"G11": scatter_max, "G12": scatter_rows, "libraries": libraries}

if __name__ == "__main__":
    torch.manual_seed(0)
    for name in sys.argv[1:]:
        for measured in ROWS[name]():
            measured.print()
