"""The everyday scatters from Python, beside PyTorch's."""

from collections.abc import Iterator
from functools import partial

import torch
from bench.harness.cases import Case, Cases, Mean
from bench.harness.gpu import GPU, make_keys, normal
from bench.harness.records import within
from bench.harness.timing import Calls
from bench.scatter.jobs import JOBS, Job
from torch import Tensor

import samebits


def rows_of(job: Job) -> tuple[Tensor, Tensor]:
    values = normal(*job.shape, dtype=getattr(torch, job.dtype))
    if job.keys == "sorted":
        return values, make_keys(job.rows, job.bins).sort().values
    return values, make_keys(job.rows, job.bins, job.keys)


def _for_each_element(keys: Tensor, values: Tensor) -> Tensor:
    return keys.view(-1, *[1] * (values.ndim - 1)).expand_as(values)


def racy_scatters(values: Tensor, keys: Tensor, bins: int, out: Tensor | None = None) -> Calls:
    """PyTorch's two ways to add rows by key, into `out` or a new array. Either may be the faster."""
    shape, each = (bins, *values.shape[1:]), _for_each_element(keys, values)
    return {
        "index_add_": lambda: (values.new_zeros(shape) if out is None else out).index_add_(0, keys, values),
        "scatter_add_": lambda: (values.new_zeros(shape) if out is None else out).scatter_add_(
            0, each, values
        ),
    }


def is_scatter_of(found: Tensor, values: Tensor, keys: Tensor) -> bool:
    """An index for each element cannot be gathered as rows, so it takes a slow strategy that checks ours."""
    each = _for_each_element(keys.int(), values).contiguous()
    return bool(torch.equal(found, samebits.scatter(values, each, len(found))))


def job_case(job: Job, in_place: bool) -> Case:
    values, keys = rows_of(job)
    out = values.new_zeros((job.bins, *values.shape[1:])) if in_place else None
    ours = partial(
        samebits.scatter, values, keys, job.bins, on_bad_index="drop", out=out, accumulate=in_place
    )

    def is_correct() -> bool:
        if out is not None:
            out.zero_()
        return is_scatter_of(ours(), values, keys)

    peers, bar = racy_scatters(values, keys, job.bins, out), within(1.5, plus_us=15)
    return Case(job.name, ours, peers, is_correct, GPU.in_loops, bar, job.keys, job.bins, values.numel())


def all_jobs(in_place: bool) -> Iterator[Case | Mean]:
    yield from (job_case(job, in_place) for job in JOBS)
    yield Mean("geometric mean", 1 / 1.1)


def everyday() -> Cases:
    """The 22 scatters that real programs have, into new arrays."""
    return all_jobs(in_place=False)


def everyday_in_place() -> Cases:
    """The everyday scatters, added into arrays that exist."""
    return all_jobs(in_place=True)
