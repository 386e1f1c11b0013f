"""The everyday scatters under JAX's jit, beside jax.ops.segment_sum."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import torch
from bench.harness.cases import Case, Cases, Mean
from bench.harness.records import Times, within
from bench.harness.timing import Calls, Stopwatch
from bench.scatter.everyday import is_scatter_of, rows_of
from bench.scatter.jobs import JOBS, Job

import samebits.jax

# XLA's deterministic scatter may be a loop over the rows, which would take minutes for the longest jobs.
LOOPED_ROWS = 1000

os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.4")
jax.config.update("jax_enable_x64", True)


def compiled(segment_sum: Callable[..., Any], job: Job, **options: bool) -> Any:
    arguments = jax.ShapeDtypeStruct(job.shape, job.dtype), jax.ShapeDtypeStruct(job.shape[:1], "int64")
    return jax.jit(partial(segment_sum, num_segments=job.bins)).lower(*arguments).compile(options)


def programs_for(job: Job) -> tuple[Any, Any, Any, int]:
    """Ours, JAX's, its deterministic form, and the rows that this one takes."""
    deterministic = partial(compiled, jax.ops.segment_sum, xla_gpu_deterministic_ops=True)
    repeatable, rows = deterministic(job), job.rows
    if " while(" in repeatable.as_text():
        repeatable, rows = deterministic(replace(job, rows=LOOPED_ROWS)), LOOPED_ROWS
    return compiled(samebits.jax.segment_sum, job), compiled(jax.ops.segment_sum, job), repeatable, rows


def job_case(job: Job, exact: Any, racy: Any, repeatable: Any, repeatable_rows: int) -> Case:
    tensors = rows_of(job)
    values, keys = map(jax.dlpack.from_dlpack, tensors)
    first_rows = [jax.dlpack.from_dlpack(tensor[:repeatable_rows]) for tensor in tensors]
    label = "deterministic" + ("" if repeatable_rows == job.rows else f", scaled from {LOOPED_ROWS} rows")
    peers: Calls = {"segment_sum": partial(racy, values, keys), label: partial(repeatable, *first_rows)}
    ours = partial(exact, values, keys)

    def timer(calls: Calls) -> Times:
        times = Stopwatch(wait=lambda last: last is None or last.block_until_ready()).in_loops(calls)
        return {
            name: time * (job.rows / repeatable_rows if name == label else 1) for name, time in times.items()
        }

    def is_correct() -> bool:
        return is_scatter_of(torch.from_dlpack(ours().block_until_ready()), *tensors)

    bar = within(1.5, "segment_sum", plus_us=15)
    return Case(job.name, ours, peers, is_correct, timer, bar, job.keys, job.bins, values.size)


def everyday_jax() -> Cases:
    """The everyday scatters under jit, beside JAX's segment_sum."""
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(programs_for, JOBS))
    yield from (job_case(job, *its_programs) for job, its_programs in zip(JOBS, programs, strict=True))
    yield Mean("geometric mean", 1 / 1.1, "segment_sum")
