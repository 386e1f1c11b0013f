"""Temporary memory: its limit, and whose cache it comes from."""

import numpy as np
import pytest
from backends import import_library

import samebits


def test_a_limit_is_kept_or_the_call_refused(backend):
    keys = np.arange(1 << 20) % 5000
    samebits.set_scratch_limit(1 << 20)
    assert backend.scatter(np.ones(len(keys)), keys).sum() == len(keys)
    with pytest.raises(MemoryError, match="raise the scratch limit"):
        backend.group_by(keys.astype(np.int8))
    with pytest.raises(MemoryError, match="raise the scratch limit"):
        samebits.Histogram(np.arange(1 << 20), device=backend.device).fill(keys, weights=keys)
    samebits.set_scratch_limit(None)
    assert len(backend.group_by(keys)[0]) == 5000


@pytest.mark.parametrize(("limit", "error"), [(-1, ValueError), ("1 GiB", TypeError), (0.5, TypeError)])
def test_a_limit_is_a_number_of_bytes(limit, error):
    with pytest.raises(error, match="the scratch limit is"):
        samebits.set_scratch_limit(limit)


@pytest.fixture
def torch():
    torch = import_library("torch", "cuda")
    yield torch
    torch.cuda.empty_cache()


def nearly_all_memory(torch, spared):
    torch.cuda.empty_cache()
    return torch.empty(torch.cuda.mem_get_info()[0] - spared, dtype=torch.uint8, device="cuda")


@pytest.mark.cuda
@pytest.mark.whole_gpu
def test_memory_that_pytorch_has_cached_serves_as_scratch(torch):
    values, index = torch.ones(1 << 26, device="cuda"), torch.arange(1 << 26, device="cuda") % (1 << 20)
    nearly_all_memory(torch, spared=128 << 20)
    assert torch.cuda.mem_get_info()[0] < 256 << 20
    assert samebits.scatter(values, index, 1 << 20)[-1] == 64
    assert samebits.group_by(index, values)[1][-1] == 64
    # Totals are the library's own, so for them PyTorch is asked to give its cache back.
    assert samebits.Accumulator(1 << 30, dtype="f4", reduce="count", device="cuda").nbytes == 8 << 30


@pytest.mark.cuda
@pytest.mark.whole_gpu
def test_a_true_shortage_is_pytorchs_own_error(torch):
    # First, or it would take the start of a freed block, and so keep the rest of that in the cache.
    out = torch.full((1 << 20,), 7.0, device="cuda")
    values, index = torch.ones(1 << 26, device="cuda"), torch.arange(1 << 26, device="cuda") % (1 << 20)
    held = nearly_all_memory(torch, spared=128 << 20)
    with pytest.raises(torch.OutOfMemoryError):
        samebits.scatter(values, index, out=out)
    del held
    assert (out == 7).all()


@pytest.mark.cuda
def test_cupy_lends_scratch_and_gets_it_back():
    cupy = import_library("cupy", "cuda")
    values, index, out = cupy.ones(1 << 22), cupy.arange(1 << 22), cupy.empty(1 << 22)
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        samebits.scatter(values, index, out=out)
    assert pool.total_bytes() > 0 == pool.used_bytes()
    assert (out == 1).all()
