"""What the benchmarks on CUDA tensors share."""

import statistics
import time
from collections.abc import Callable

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


def make_keys(length: int, bins: int, shape: str, dtype: torch.dtype) -> torch.Tensor:
    if shape == "uniform":
        return torch.randint(bins, (length,), device="cuda", dtype=dtype)
    if shape == "equal":
        return torch.full((length,), bins // 3, device="cuda", dtype=dtype)
    if shape == "sorted":
        return (torch.arange(length, device="cuda") * bins // length).to(dtype)
    zipf = torch.arange(1, bins + 1, device="cuda", dtype=torch.float64).reciprocal().cumsum(0)
    ranks = torch.searchsorted(zipf, torch.rand(length, device="cuda", dtype=torch.float64) * zipf[-1])
    return torch.randperm(bins, device="cuda")[ranks.clamp(max=bins - 1)].to(dtype)
