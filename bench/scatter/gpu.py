"""Scatters of long CUDA tensors, beside those of PyTorch, CuPy and JAX."""

import math
import os
from functools import partial
from itertools import product

import torch
from bench.harness import gpu
from bench.harness.cases import SHAPES, Case, Cases
from bench.harness.gpu import GPU, LONG, make_keys, normal, type_name
from bench.harness.records import Times, within
from bench.harness.timing import Calls
from bench.scatter.everyday import is_scatter_of, racy_scatters
from torch import Tensor

import samebits
from samebits._typing import Reduction


def bins_text(bins: int) -> str:
    return f"2^{bins.bit_length() - 1} bins" if bins >= 1 << 16 else f"{bins} bins"


def index_adds(values: Tensor, keys: Tensor, bins: int) -> Calls:
    def add() -> Tensor:
        return values.new_zeros((bins, *values.shape[1:])).index_add_(0, keys, values)

    return {"index_add_": add, "deterministic": gpu.deterministic_flag()(add)}


def maximum_case(values: Tensor, bins: int, shape: str, uniform_times: Times) -> Case:
    """The case with uniform keys fills in `uniform_times`, and the others are held to its limit."""
    keys = make_keys(len(values), bins, shape, torch.int32)
    ours = partial(samebits.scatter, values, keys, bins, reduce="max")
    # PyTorch widens the index to int64 itself, so it is spared that work.
    wide_keys = keys.long()

    def peer() -> Tensor:
        return values.new_full((bins,), -math.inf).scatter_reduce_(0, wide_keys, values, "amax")

    def bar(times: Times) -> tuple[float, str]:
        uniform_bar = within(1 if bins == 1 << 24 else 1 / 1.5)
        if shape != "uniform":
            return 1.5 * uniform_bar(uniform_times)[0], "1.5 x the uniform limit"
        uniform_times.update(times)
        return uniform_bar(times)

    known_bar = bar if uniform_times or shape == "uniform" else None
    peers: Calls = {"PyTorch amax": peer}
    return Case(
        bins_text(bins), ours, peers, lambda: ours().equal(peer()), GPU.singly, known_bar, shape, bins, LONG
    )


def maxima() -> Cases:
    """The maxima of 2^26 float32 in 16 to 2^24 bins."""
    values = normal(LONG)
    for bins in (16, 256, 4096, 1 << 16, 1 << 20, 1 << 24):
        uniform_times: Times = {}
        yield from (maximum_case(values, bins, shape, uniform_times) for shape in SHAPES)


def rows_case(values: Tensor, bins: int, shape: str) -> Case:
    keys = make_keys(len(values), bins, shape)
    ours, peers = partial(samebits.scatter, values, keys, bins), racy_scatters(values, keys, bins)
    if shape == "uniform":
        peers |= index_adds(values, keys, bins)

    def is_correct() -> bool:
        return is_scatter_of(ours(), values, keys)

    name, bar = f"{type_name(values)}, {bins_text(bins)}", within(1 / 3, "index_add_")
    return Case(name, ours, peers, is_correct, GPU.singly, bar, shape, bins, values.numel())


def rows() -> Cases:
    """2^22 rows of 128 into 2^10 to 2^20 rows."""
    for dtype in (torch.float32, torch.bfloat16):
        values = normal(1 << 22, 128, dtype=dtype)
        yield from (rows_case(values, *kind) for kind in product((1 << 10, 1 << 17, 1 << 20), SHAPES))


def odd_values() -> Cases:
    """Rows that hold NaN, infinities or a wide spread of exponents, beside normal values."""
    for (width, bins), dtype in product(((128, 50_000), (3, 100_000)), (torch.float32, torch.float64)):
        keys = make_keys((1 << 25) // width, bins)
        x = normal(len(keys), width, dtype=dtype)
        ours = partial(samebits.scatter, size=bins, on_bad_index="drop")
        peers: Calls = {"normal values": partial(ours, x, keys)}
        cases = [
            ("1% NaN", x.where(torch.rand_like(x) > 0.01, torch.nan), 1.5),
            ("all infinite", x * torch.inf, 1.5),
        ]
        if dtype == torch.float64:
            cases.append(("exponents span 120", x * torch.exp2(torch.randint_like(x, -60, 61)), 3))
        for name, values, factor in cases:
            case = f"{type_name(x)} rows of {width}, {name}"
            yield gpu.checked_on_cpu(case, ours, (values, keys), peers, within(factor))


def kind_case(name: str, values: Tensor, keys: Tensor, bins: int, reduce: Reduction = "sum") -> Case:
    def peer(values: Tensor, keys: Tensor) -> Tensor:
        out = values.new_zeros((bins, *values.shape[1:]))
        if keys.shape != values.shape:
            return out.index_add_(0, keys, values)
        return out.scatter_reduce_(0, keys, values, "amax" if reduce == "argmax" else reduce)

    ours = partial(samebits.scatter, size=bins, reduce=reduce, on_bad_index="drop")
    return gpu.beside_pytorch(f"{name}, {bins} bins", ours, peer, values, keys)


def kinds() -> Cases:
    """2^26 elements in other types and widths, and their means and positions."""
    x = normal(LONG)
    for bins in (1000, 1 << 20):
        keys = make_keys(LONG, bins)
        yield kind_case("float32", x, keys, bins)
        yield kind_case("bfloat16", x.bfloat16(), keys, bins)
        yield kind_case("int32", (1000 * x).int(), keys, bins)
        yield kind_case("mean", x, keys, bins, "mean")
        yield kind_case("argmax", x, keys, bins, "argmax")
        for width in (3, 16):
            count = LONG // width
            yield kind_case(f"rows of {width}", x[: count * width].view(count, width), keys[:count], bins)
        yield kind_case("elements of rows of 16", x.view(-1, 16), keys.view(-1, 16), bins)


def libraries() -> Cases:
    """Scatter-add of 2^26 float32, beside PyTorch's two modes, CuPy and JAX."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import cupy
    import cupyx
    import jax

    segment_sum = jax.jit(jax.ops.segment_sum, static_argnums=2)

    def cupy_add(values: "cupy.ndarray", keys: "cupy.ndarray", bins: int) -> None:
        cupyx.scatter_add(cupy.zeros(bins, values.dtype), keys, values)

    def jax_add(values: "jax.Array", keys: "jax.Array", bins: int) -> None:
        segment_sum(values, keys, bins).block_until_ready()

    values = normal(LONG)
    for bins, shape in product((256, 1 << 20), SHAPES[:2]):
        keys = make_keys(LONG, bins, shape, torch.int32)
        peers = index_adds(values, keys, bins)
        peers["CuPy"] = partial(cupy_add, cupy.from_dlpack(values), cupy.from_dlpack(keys), bins)
        peers["JAX"] = partial(jax_add, jax.numpy.from_dlpack(values), jax.numpy.from_dlpack(keys), bins)
        ours = partial(samebits.scatter, size=bins)
        yield gpu.checked_on_cpu(bins_text(bins), ours, (values, keys), peers, timer=GPU.singly, keys=shape)
