"""GPU calls are ordered on the caller's stream, wait only when they must, and can be captured."""

import numpy as np
import pytest
from backends import Backend, import_library

import samebits
from samebits import _devices

pytestmark = pytest.mark.cuda

LONG_KERNEL_CYCLES = 200_000_000


@pytest.fixture
def torch():
    return import_library("torch", "cuda")


@pytest.fixture
def cupy():
    return import_library("cupy", "cuda")


def write_late(torch, target, values):
    """Queues a long kernel and then the write, on PyTorch's current stream."""
    source = torch.tensor(values, dtype=target.dtype, device="cuda")
    torch.cuda.synchronize()
    torch.cuda._sleep(LONG_KERNEL_CYCLES)
    target.copy_(source)


def test_a_call_follows_pytorchs_current_stream(torch):
    x = torch.zeros(3, device="cuda")
    samebits.sum(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        write_late(torch, x, [1, 2, 3])
        assert samebits.sum(x).item() == 6


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_a_call_within_compiled_code_follows_the_stream_of_each_run(torch):
    x, compiled = torch.zeros(3, device="cuda"), torch.compile(lambda x: samebits.sum(x) + 1, backend="eager")
    compiled(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        write_late(torch, x, [1, 2, 3])
        assert compiled(x).item() == 7


def test_a_call_follows_cupys_current_stream(torch, cupy):
    x = cupy.zeros(3, "f4")
    samebits.sum(x)
    alias = torch.from_dlpack(x)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            write_late(torch, alias, [1, 2, 3])
        assert samebits.sum(x).item() == 6


def test_a_call_waits_for_jax_to_finish_writing():
    library = Backend("jax", "cuda")
    jax = library.module

    @jax.jit
    def slowly(matrix):
        product = jax.lax.fori_loop(0, 100, lambda _, m: m @ matrix, matrix)
        return product.diagonal()[:3] * jax.numpy.arange(1, 4)

    identity = library.put(np.eye(4096, dtype="f4"))
    samebits.sum(slowly(0 * identity))
    assert samebits.sum(slowly(identity)) == 6


def test_a_second_library_still_writing_on_its_own_stream_is_awaited(torch, cupy):
    values, index = cupy.ones(3, "f4"), torch.zeros(3, dtype=torch.int32, device="cuda")
    samebits.scatter(values, index, 3, on_bad_index="drop")
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        write_late(torch, index, [2, 2, 1])
        assert samebits.scatter(values, index, 3, on_bad_index="drop").tolist() == [0, 1, 2]


def test_a_dlpack_producer_is_told_which_stream_to_wait_on(torch):
    x = torch.zeros(3, device="cuda")

    class Producer:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    samebits.sum(Producer())
    with torch.cuda.stream(torch.cuda.Stream()):
        write_late(torch, x, [1, 2, 3])
        assert samebits.sum(Producer()).to_host() == 6


@pytest.mark.parametrize("bins", [64, 16384])
def test_a_checked_batch_is_read_after_its_writer_and_before_add_returns(torch, bins):
    values, index = torch.zeros(1 << 24, device="cuda"), torch.arange(1 << 24, device="cuda") % bins
    totals, loader = samebits.Accumulator(bins, dtype=np.float32, device="cuda"), torch.cuda.Stream()
    for batch in range(1, 41):
        torch.cuda.current_stream().wait_stream(loader)
        index[-1] = bins if batch % 10 == 0 else bins - 1
        values.fill_(batch)
        if batch % 10 == 0:
            with pytest.raises(IndexError, match=rf"index\[16777215\] is {bins},"):
                totals.add(values, index)
        else:
            totals.add(values, index)
        with torch.cuda.stream(loader):
            values[-(1 << 20) :] = np.nan
    torch.cuda.synchronize()
    assert (totals.to("cpu").result() == (820 - 100) * (1 << 24) // bins).all()


def calls_that_cannot_fail(torch, length):
    x, keys = torch.ones(length, device="cuda"), torch.zeros(length, dtype=torch.uint8, device="cuda")
    return x, lambda: [
        samebits.sum(x),
        samebits.add_sum(x, x),
        samebits.argmax(x),
        samebits.scatter(x, keys, 2, on_bad_index="drop"),
        samebits.scatter(x, keys, 100_000, on_bad_index="drop")[:2],
        samebits.scatter(x.view(-1, 4), keys[::4], 2, on_bad_index="drop")[0],
        samebits.bincount(keys, minlength=256)[:2],
        *samebits.histogram(x, 2, (0, 3)),
    ]


def expected_results(value, length):
    total = value * length
    counts = [length, 0] if value < 1.5 else [0, length]
    return [total, 2 * total, 0, [total, 0], [total, 0], [total / 4] * 4, [length, 0], counts, [0, 1.5, 3]]


@pytest.mark.parametrize("length", [1000, 1 << 20])
def test_calls_that_cannot_fail_do_not_wait(torch, length):
    _, calls = calls_that_cannot_fail(torch, length)
    calls()
    torch.cuda._sleep(5 * LONG_KERNEL_CYCLES)
    results = calls()
    assert not torch.cuda.current_stream().query()
    assert [result.tolist() for result in results] == expected_results(1, length)


@pytest.mark.parametrize("length", [1000, 1 << 20])
def test_calls_that_cannot_fail_can_be_captured(torch, length):
    x, calls = calls_that_cannot_fail(torch, length)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls()
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
        assert [result.tolist() for result in results] == expected_results(value, length)


def test_a_captured_count_starts_from_zero_at_each_replay(cupy):
    keys, counts = cupy.array([0, 2, 2]), cupy.empty(3, int)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        samebits.scatter(keys, keys, reduce="count", out=counts, on_bad_index="drop")
        graph = stream.end_capture()
        graph.launch()
        assert counts.tolist() == [1, 0, 2]
        keys.fill(1)
        graph.launch()
        assert counts.tolist() == [0, 3, 0]


@pytest.mark.parametrize("make", ["result", "state"])
def test_a_result_outlives_the_work_that_its_consumer_queued(torch, make):
    first, second = (samebits.Accumulator(1000, dtype="int64", device="cuda") for _ in range(2))
    first.add(np.arange(1000), np.arange(1000))
    second.add(-np.arange(1000), np.arange(1000))
    take = (
        (lambda totals: totals.result())
        if make == "result"
        else (lambda totals: totals.state(totals.layout()))
    )
    expected = take(first).to_host()
    with torch.cuda.stream(torch.cuda.Stream()):
        taken = torch.from_dlpack(take(first))
        taken * 1
        torch.cuda._sleep(LONG_KERNEL_CYCLES)
        copy = taken * 1
        del taken
        others = [take(second) for _ in range(5)]
        assert copy.tolist() == expected.tolist() != others[0].to_host().tolist()


def test_results_that_were_shared_are_freed_in_the_end(torch):
    totals = samebits.Accumulator(1 << 24, dtype="int64", reduce="count", device="cuda")
    free = torch.cuda.mem_get_info()[0]
    for _ in range(100):
        torch.from_dlpack(totals.result())
    assert torch.cuda.mem_get_info()[0] > free - (2 << 30)


def test_managed_memory_is_read_in_stream_order(torch, cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        x = cupy.zeros(1024, "f4")
    alias = torch.as_tensor(x, device="cuda")
    totals, spread = (
        samebits.Accumulator(1, dtype="f4", device="cuda"),
        samebits.Histogram([1, 2], device="cuda"),
    )
    for value, feed in (1, totals.add), (2, spread.fill):
        write_late(torch, alias, [value] * 1024)
        feed(x[::2])
    assert totals.result().to_host() == spread.result().to_host() == 512


def test_pinned_tensors_are_host_arrays(torch):
    assert samebits.sum(torch.ones(3).pin_memory()).device.type == "cpu"


def test_other_libraries_can_take_a_device_array(torch, cupy):
    result = samebits.sum(_devices.to_device(np.ones((2, 3)), "cuda"), 0)
    assert (result.shape, result.dtype, result.device) == ((3,), np.float64, "cuda:0")
    assert torch.from_dlpack(result).tolist() == cupy.from_dlpack(result).tolist() == [2, 2, 2]
