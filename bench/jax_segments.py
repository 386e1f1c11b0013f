"""The everyday scatters under jit on a GPU, beside jax.ops.segment_sum. It prints a line of JSON a case."""

import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import torch
from everyday import MICROSECOND, rows_of
from everyday_jobs import JOBS, Job
from records import Record

import samebits.jax

# XLA's deterministic scatter may be a loop over the rows, which would take minutes for the longest jobs.
LOOPED_ROWS = 1000


def compiled(segment_sum: Callable[..., Any], job: Job, **options: bool) -> Any:
    shape = (job.rows, job.width) if job.width > 1 else (job.rows,)
    arguments = jax.ShapeDtypeStruct(shape, job.dtype), jax.ShapeDtypeStruct(shape[:1], "int64")
    return jax.jit(partial(segment_sum, num_segments=job.bins)).lower(*arguments).compile(options)


def programs_for(job: Job) -> tuple[Any, Any, Any, int]:
    """Ours, JAX's, its deterministic form, and the rows that this one takes."""
    deterministic = partial(compiled, jax.ops.segment_sum, xla_gpu_deterministic_ops=True)
    repeatable, rows = deterministic(job), job.rows
    if " while(" in repeatable.as_text():
        repeatable, rows = deterministic(replace(job, rows=LOOPED_ROWS)), LOOPED_ROWS
    return compiled(samebits.jax.segment_sum, job), compiled(jax.ops.segment_sum, job), repeatable, rows


def loop_milliseconds(program: Any, *arguments: Any) -> tuple[float, float]:
    """What a call costs in a loop, and the host's part of that: medians of loops of a few milliseconds."""

    def loop(calls: int) -> tuple[float, float]:
        start = time.perf_counter()
        for _ in range(calls):
            result = program(*arguments)
        queued = time.perf_counter()
        result.block_until_ready()
        return 1e3 * (time.perf_counter() - start) / calls, 1e3 * (queued - start) / calls

    loop(1)
    calls = min(100, 1 + int(6 / loop(1)[0]))
    whole, host = zip(*(loop(calls) for _ in range(5 if calls > 1 else 2)), strict=True)
    return statistics.median(whole), statistics.median(host)


def record_of(job: Job, ours: Any, racy: Any, repeatable: Any, repeatable_rows: int) -> Record:
    tensors = rows_of(job)
    values, keys = map(jax.dlpack.from_dlpack, tensors)
    # The slow strategy that an index for each element takes checks the fast one.
    each = tensors[1].int().view(-1, *[1] * (values.ndim - 1)).expand_as(tensors[0]).contiguous()
    expected = samebits.scatter(tensors[0], each, job.bins)
    correct = torch.equal(torch.from_dlpack(ours(values, keys).block_until_ready()), expected)

    ours_ms, host_ms = loop_milliseconds(ours, values, keys)
    peer_ms = loop_milliseconds(racy, values, keys)[0]
    first_rows = (jax.dlpack.from_dlpack(tensor[:repeatable_rows]) for tensor in tensors)
    repeatable_ms = loop_milliseconds(repeatable, *first_rows)[0] * job.rows / repeatable_rows
    label = "deterministic" + ("" if repeatable_rows == job.rows else f", scaled from {LOOPED_ROWS} rows")
    peers = {"segment_sum": peer_ms, label: repeatable_ms}
    limit = 1.5 * peer_ms + 15 * MICROSECOND
    bar = "1.5 x JAX + 15 us"
    return Record(
        "E2-jax", job.name, job.keys, job.bins, values.size, ours_ms, peers, correct, limit, bar, host_ms
    )


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.4")
    jax.config.update("jax_enable_x64", True)
    torch.manual_seed(0)
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(programs_for, JOBS))
    records = []
    for job, its_programs in zip(JOBS, programs, strict=True):
        records.append(record_of(job, *its_programs))
        records[-1].print()
    ours_ms = statistics.geometric_mean(record.ours_ms for record in records)
    peer_ms = statistics.geometric_mean(record.peers_ms["segment_sum"] for record in records)
    correct = all(record.correct for record in records)
    peers, bar = {"segment_sum": peer_ms}, "1.1 x faster than JAX"
    Record("E2-jax", "geometric mean", "", 0, 0, ours_ms, peers, correct, peer_ms / 1.1, bar).print()


if __name__ == "__main__":
    main()
