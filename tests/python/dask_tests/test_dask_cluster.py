"""samebits.dask on a cluster of two workers that this test starts on loopback."""

import time
from fractions import Fraction

import numpy as np
import pytest
from oracle import assert_same_bits

import samebits

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

WORKER_MEMORY = 300e6
LENGTH, BINS = 80_000_000, 4
TERM = 0.1


def results_for(chunk):
    """Each bin takes 1e100 first and -1e100 last, and between them terms that plain addition would lose."""
    position = da.arange(LENGTH, chunks=chunk)
    values = da.where(position < BINS, 1e100, da.where(position >= LENGTH - BINS, -1e100, TERM))
    assert values.nbytes > 2 * WORKER_MEMORY
    totals = samebits.dask.scatter(values, position & (BINS - 1), BINS)
    return da.concatenate([totals, samebits.dask.mean(values, keepdims=True)])


def expected():
    total = Fraction(TERM) * (LENGTH // BINS - 2)
    return np.array([float(total)] * BINS + [float(BINS * total / LENGTH)])


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(memory_limit=WORKER_MEMORY, **options) as started:
        yield started


@pytest.mark.parametrize("chunk", [1_000_000, 777_777, 450_001])
def test_an_array_larger_than_the_workers_gives_the_exact_bits(client, chunk):
    assert_same_bits(results_for(chunk).compute(), expected())


def test_so_it_does_when_a_worker_dies_midway(client):
    future = client.compute(results_for(500_000))
    deadline = time.monotonic() + 120
    while not (
        holders := [name for name, keys in client.has_what().items() if "samebits-merge" in str(keys)]
    ):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert not future.done()
    # The totals that it has merged so far go with it.
    (doomed,) = (worker for worker in client.cluster.workers.values() if worker.worker_address == holders[0])
    doomed.process.process._process.kill()
    assert_same_bits(future.result(timeout=300), expected())
    assert holders[0] not in client.scheduler_info()["workers"]
