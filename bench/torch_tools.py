"""What the benchmarks on CUDA tensors share."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator

import torch

SHAPES = ("uniform", "skewed", "equal", "sorted")


def milliseconds(call: Callable[[], object]) -> float:
    """The median after a warm-up, by the host's clock, since JAX works on a stream of its own."""

    def once() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    # Deterministic mode takes seconds on equal keys, where a warm-up is lost in the noise.
    warm_up = once()
    if warm_up > 2000:
        return warm_up
    times = [once()]
    times += [once() for _ in range(min(20, int(10 / times[0]) * 2))]
    return statistics.median(times)


def loop_milliseconds(call: Callable[[], object]) -> tuple[float, float]:
    """What a call costs in a loop, and the host's part of that: medians of loops of a few milliseconds."""

    def loop(calls: int) -> tuple[float, float]:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        queued = time.perf_counter()
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start) / calls, 1e3 * (queued - start) / calls

    loop(2)
    calls = min(100, 2 + int(4 / loop(2)[0]))
    whole, host = zip(*(loop(calls) for _ in range(5)), strict=True)
    return statistics.median(whole), statistics.median(host)


@contextlib.contextmanager
def deterministic_flag() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def racy_scatters(
    values: torch.Tensor, keys: torch.Tensor, bins: int, out: torch.Tensor | None = None
) -> dict[str, Callable[[], torch.Tensor]]:
    """PyTorch's two ways to add rows by key, into `out` or a new array. Either may be the faster."""
    shape = (bins, *values.shape[1:])
    each = keys.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
    return {
        "index_add_": lambda: (values.new_zeros(shape) if out is None else out).index_add_(0, keys, values),
        "scatter_add_": lambda: (values.new_zeros(shape) if out is None else out).scatter_add_(
            0, each, values
        ),
    }


def make_keys(length: int, bins: int, shape: str, dtype: torch.dtype) -> torch.Tensor:
    if shape == "uniform":
        return torch.randint(bins, (length,), device="cuda", dtype=dtype)
    if shape == "equal":
        return torch.full((length,), bins // 3, device="cuda", dtype=dtype)
    if shape == "sorted":
        return (torch.arange(length, device="cuda") * bins // length).to(dtype)
    if shape == "distinct":
        return torch.randperm(bins, device="cuda", dtype=dtype)[:length]
    if shape == "mild":
        ranks = (torch.rand(length, device="cuda", dtype=torch.float64) ** 2 * bins).long()
        return torch.randperm(bins, device="cuda", dtype=dtype)[ranks]
    zipf = torch.arange(1, bins + 1, device="cuda", dtype=torch.float64).reciprocal().cumsum(0)
    ranks = torch.searchsorted(zipf, torch.rand(length, device="cuda", dtype=torch.float64) * zipf[-1])
    return torch.randperm(bins, device="cuda")[ranks.clamp(max=bins - 1)].to(dtype)
